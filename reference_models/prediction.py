"""The one prediction writer. Processes share the batches, and each finished batch survives a kill."""

import hashlib
import shutil
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import torch
from accelerate.utils import gather_object, send_to_device

from mpc_eval import InputError
from mpc_eval.support.files import atomic_write, open_input
from reference_models import batching, checkpoints, hardware
from reference_models.corpora.conversation import Corpus, Split, Target
from reference_models.corpora.storage import fingerprint
from reference_models.model import Model, Row
from reference_models.settings import Decoding

FORMAT_VERSION = 1

Outputs = list[tuple[int, Row]]
"""What the model gave for each example of a batch, with the example's position."""


class _Stamp(msgspec.Struct):
    """What a prediction file was made from."""

    model: str
    corpus: str
    split: str
    decoding: Decoding
    format_version: int = FORMAT_VERSION

    def matches(self, path: Path) -> bool:
        try:
            return msgspec.json.decode(path.read_bytes(), type=_Stamp) == self
        except (OSError, msgspec.DecodeError):
            return False


def _predict_batches(
    model: Model[Any, Any],
    examples: Sequence[Any],
    decoding: Decoding,
    scored: bool,
    done: Container[int] = (),
) -> Iterator[Outputs]:
    """This process's share of the batches that are not yet done."""
    accelerator = hardware.start()
    model.to(accelerator.device).eval()
    batches = batching.by_length([model.length(example) for example in examples], decoding.batch_size)
    waiting = [(number, indices) for number, indices in enumerate(batches) if indices[0] not in done]
    mine = waiting[accelerator.process_index :: accelerator.num_processes]
    for number, indices in hardware.tracked(accelerator, "Predicting", mine, len(mine)):
        batch = send_to_device(model.collate([examples[index] for index in indices]), accelerator.device)
        hardware.seed_torch(decoding.seed, number)
        with torch.no_grad():
            with hardware.autocast(accelerator.device, decoding.precision):
                replies = model.decode(batch, decoding)
            # In fp32, because bf16 rounding would make a row's nll depend on its neighbours in the batch.
            scores = (model.score(batch) if scored else None) or [{}] * len(indices)
        yield [(i, reply | score) for i, reply, score in zip(indices, replies, scores, strict=True)]


def model_outputs(
    model: Model[Any, Any], corpus: Corpus, targets: Sequence[Target], decoding: Decoding, scored: bool = True
) -> list[Row]:
    """The model's fields for each target, in order, on every process. ``scored`` adds teacher forcing."""
    batches = _predict_batches(model, model.examples(corpus, targets), decoding, scored)
    outputs = dict(gather_object([pair for batch in batches for pair in batch]))
    return [outputs[index] for index in range(len(targets))]


def predict_rows(
    model: Model[Any, Any], corpus: Corpus, targets: Sequence[Target], decoding: Decoding, scored: bool = True
) -> list[Row]:
    """The records that the writer would write."""
    outputs = model_outputs(model, corpus, targets, decoding, scored)
    return [model.record(corpus, target) | output for target, output in zip(targets, outputs, strict=True)]


def _saved_outputs(parts: Path) -> dict[int, Row]:
    outputs: dict[int, Row] = {}
    for part in sorted(parts.glob("*.part")):
        for line in part.read_bytes().splitlines():
            try:
                outputs.update(msgspec.json.decode(line, type=Outputs))
            except (msgspec.DecodeError, UnicodeDecodeError):
                continue  # torn by a kill; that batch is predicted again
    return outputs


def write_predictions(
    checkpoint: Path, corpus: Corpus, split: Split, decoding: Decoding, path: Path, overwrite: bool = False
) -> bool:
    """Write ``path`` unless it already holds these predictions, and say whether there was work to do."""
    accelerator = hardware.start()
    with open_input(checkpoints.model_file(checkpoint)) as stream:
        weights = hashlib.file_digest(stream, "sha256").hexdigest()[:16]  # type: ignore[call-overload]
    stamp = _Stamp(weights, fingerprint(corpus), split, decoding)
    stamp_path, parts = path.with_name(f"{path.name}.settings"), path.with_name(f"{path.name}.parts")
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file, such as {path / 'predictions.jsonl'}")
    if path.exists() and stamp.matches(stamp_path):
        return False
    resuming = stamp.matches(parts / "settings")
    begun = any(part.stat().st_size for part in parts.glob("*.part"))
    if (path.exists() or begun) and not (resuming or overwrite):
        raise InputError(
            f"{path}: exists, from another model, corpus or decoding; choose another name or pass --overwrite"
        )
    model, _ = checkpoints.load_model(checkpoint)
    targets = batching.subset(model.targets(corpus, split), decoding.examples)
    if not targets:
        raise InputError(
            f"the {split} split of corpus {corpus.name!r} has no example; choose another --split"
        )
    examples = model.examples(corpus, targets)
    with hardware.exclusive(accelerator, parts / "lock", path):
        if accelerator.is_main_process and not resuming:
            for part in parts.glob("*.part"):
                part.unlink()
            with atomic_write(parts / "settings") as stream:
                stream.write(msgspec.json.encode(stamp))
        accelerator.wait_for_everyone()
        done = set(_saved_outputs(parts))
        accelerator.wait_for_everyone()
        with (parts / f"{accelerator.process_index}.part").open("ab", buffering=0) as log:
            for batch in _predict_batches(model, examples, decoding, True, done):
                log.write(b"\n" + msgspec.json.encode(batch))
        accelerator.wait_for_everyone()
        if accelerator.is_main_process:
            outputs = _saved_outputs(parts)
            stamp_path.unlink(missing_ok=True)
            with atomic_write(path) as stream:
                for index, target in enumerate(targets):
                    stream.write(msgspec.json.encode(model.record(corpus, target) | outputs[index]) + b"\n")
            (parts / "settings").replace(stamp_path)
    if accelerator.is_main_process:
        shutil.rmtree(parts)
    return True
