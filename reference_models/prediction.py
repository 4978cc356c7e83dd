"""Writing prediction files. Processes share the batches, and finished batches survive an interruption."""

import hashlib
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec
import torch
from accelerate.utils import gather_object, send_to_device

from mpc_eval import InputError
from mpc_eval.lm import onednn
from mpc_eval.support.files import atomic_write, open_input
from reference_models import batching, checkpoints, hardware
from reference_models.corpora.conversation import Corpus, Split, Target
from reference_models.corpora.storage import fingerprint
from reference_models.journal import Journal, Outputs
from reference_models.model import Model, merge_rows
from reference_models.predictor import Predictor, Row
from reference_models.settings import Decoding

FORMAT_VERSION = 1


class _Stamp(msgspec.Struct):
    """What a prediction file was made from."""

    model: str
    corpus: str
    split: str
    decoding: Decoding
    format_version: int = FORMAT_VERSION

    def matches(self, path: Path) -> bool:
        """The batch size is ignored, so that a run can resume with a smaller one after running out of memory."""
        try:
            stored = msgspec.json.decode(path.read_bytes(), type=_Stamp)
        except (OSError, msgspec.DecodeError):
            return False
        stored.decoding = msgspec.structs.replace(stored.decoding, batch_size=self.decoding.batch_size)
        return stored == self


class Checkpoint:
    """The predictor of a file that ``mpc-models train`` wrote."""

    def __init__(self, path: Path) -> None:
        self.path = checkpoints.model_file(path)

    @cached_property
    def model(self) -> Model[Any, Any]:
        model = checkpoints.load_model(self.path)[0]
        if hardware.start().device.type == "cpu":
            onednn.prepare(model)
        return model

    def identity(self) -> str:
        with open_input(self.path) as stream:
            return str(hashlib.file_digest(stream, "sha256").hexdigest()[:16])  # type: ignore[call-overload]

    def targets(self, corpus: Corpus, split: Split) -> list[Target]:
        return self.model.targets(corpus, split)

    def examples(self, corpus: Corpus, targets: Sequence[Target]) -> Sequence[Any]:
        return self.model.examples(corpus, targets)

    def length(self, example: Any) -> int:
        return self.model.length(example)

    def predict(self, examples: Sequence[Any], decoding: Decoding) -> list[Row]:
        return run_model(self.model, examples, decoding)

    def record(self, corpus: Corpus, target: Target) -> Row:
        return self.model.record(corpus, target)


@hardware.out_of_memory_hint("lower decoding.batch_size and run the command again")
def run_model(
    model: Model[Any, Any], examples: Sequence[Any], decoding: Decoding | None, scored: bool = True
) -> list[Row]:
    """Run one batch: generate replies if there is a ``decoding``, and score the gold replies if ``scored``."""
    device = hardware.start().device
    model.to(device).eval()
    batch = send_to_device(model.collate(examples), device)
    with torch.no_grad():
        replies: list[Row] = [{} for _ in examples]
        if decoding and decoding.max_tokens:
            with hardware.autocast(device, decoding.precision):
                if scored and not torch.is_autocast_enabled(device.type):
                    return model.decode_and_score(batch, decoding)
                replies = model.decode(batch, decoding)
        # In fp32, because bf16 rounding would make a row's nll depend on its neighbours in the batch.
        return merge_rows(replies, model.score(batch) if scored else None)


def _predict_batches(
    predict: Callable[[Sequence[Any], Decoding], list[Row]],
    examples: Sequence[Any],
    length: Callable[[Any], int],
    decoding: Decoding,
    done: Container[int] = (),
    description: str = "Predicting",
) -> Iterator[Outputs]:
    """This process's share of the batches that are not yet done."""
    accelerator = hardware.start()
    batches = batching.by_length([length(example) for example in examples], decoding.batch_size)
    remaining = [[index for index in indices if index not in done] for indices in batches]
    waiting = [(number, indices) for number, indices in enumerate(remaining) if indices]
    mine = waiting[accelerator.process_index :: accelerator.num_processes]
    for number, indices in hardware.tracked(accelerator, description, mine, len(mine)):
        hardware.seed_torch(decoding.seed, number)
        yield list(zip(indices, predict([examples[index] for index in indices], decoding), strict=True))


def model_outputs(
    model: Model[Any, Any], corpus: Corpus, targets: Sequence[Target], decoding: Decoding, scored: bool = True
) -> list[Row]:
    """The model's fields for each target, in order, on every process. ``scored`` adds teacher forcing."""
    predict = partial(run_model, model, scored=scored)
    batches = _predict_batches(predict, model.examples(corpus, targets), model.length, decoding)
    outputs = dict(gather_object([pair for batch in batches for pair in batch]))
    return [outputs[index] for index in range(len(targets))]


def predict_rows(
    model: Model[Any, Any], corpus: Corpus, targets: Sequence[Target], decoding: Decoding, scored: bool = True
) -> list[Row]:
    """The records that the writer would write."""
    outputs = model_outputs(model, corpus, targets, decoding, scored)
    return [model.record(corpus, target) | output for target, output in zip(targets, outputs, strict=True)]


def write_predictions(
    model: Predictor[Any] | Path,
    corpus: Corpus,
    split: Split,
    decoding: Decoding,
    path: Path,
    overwrite: bool = False,
) -> bool:
    """Write ``path`` unless it already holds these predictions, and return whether there was work to do.

    ``model`` is a predictor, or the path of a checkpoint.
    """
    accelerator = hardware.start()
    predictor = Checkpoint(model) if isinstance(model, Path) else model
    stamp = _Stamp(predictor.identity(), fingerprint(corpus), split, decoding)
    stamp_path, journal = path.with_name(f"{path.name}.settings"), Journal(path)
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file, such as {path / 'predictions.jsonl'}")
    if path.exists() and stamp.matches(stamp_path):
        return False
    resuming = stamp.matches(journal.settings)
    if (path.exists() or journal.has_answers()) and not (resuming or overwrite):
        raise InputError(
            f"{path}: exists, from another model, corpus or setting; choose another name or pass --overwrite"
        )
    targets = batching.subset(predictor.targets(corpus, split), decoding.examples)
    if not targets:
        raise InputError(
            f"the {split} split of corpus {corpus.name!r} has no example; choose another --split"
        )
    examples = predictor.examples(corpus, targets)
    with hardware.exclusive(accelerator, journal.folder / "lock", path):
        if accelerator.is_main_process and not resuming:
            journal.start(stamp)
        accelerator.wait_for_everyone()
        done = set(journal.read())
        accelerator.wait_for_everyone()
        for batch in _predict_batches(
            predictor.predict, examples, predictor.length, decoding, done, str(path)
        ):
            journal.append(batch, accelerator.process_index)
        accelerator.wait_for_everyone()
        if accelerator.is_main_process:
            outputs = journal.read()
            stamp_path.unlink(missing_ok=True)
            with atomic_write(path) as stream:
                for index, target in enumerate(targets):
                    stream.write(
                        msgspec.json.encode(predictor.record(corpus, target) | outputs[index]) + b"\n"
                    )
            journal.settings.replace(stamp_path)
    if accelerator.is_main_process:
        journal.remove()
    return True
