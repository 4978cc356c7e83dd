"""The training loop that all model families share."""

import math
import shutil
import time
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from accelerate import Accelerator

import mpc_eval
from mpc_eval import InputError
from mpc_eval.metrics.catalogue import select_metrics
from mpc_eval.support.files import atomic_write
from reference_models import batching, checkpoints, hardware, registry
from reference_models.checkpoints import BEST, MODEL, STATE, Header, Progress
from reference_models.corpora.conversation import Corpus, Target
from reference_models.corpora.storage import decode_json, fingerprint
from reference_models.model import Model
from reference_models.prediction import predict_rows
from reference_models.recipe import MAIN_DECODING, System
from reference_models.stepping import Stepper, learning_rate

LOG = "log.jsonl"
_EXPORTED = ".exported.json"
"""The names of the files that the model wrote for other programs."""


def _identity(system: System, corpus: str) -> dict[str, Any]:
    """Everything that decides the weights."""
    identity = {"corpus": corpus, "family": system.family, "seed": system.seed}
    tables = {"model": system.model, "training": system.training}
    if system.training.selects_by_metric:
        tables["decoding"] = system.decodings[MAIN_DECODING]
    for table, settings in tables.items():
        identity |= {f"{table}.{key}": value for key, value in msgspec.structs.asdict(settings).items()}
    del identity["training.checkpoint_seconds"]
    return identity


def check_folder(system: System, corpus_fingerprint: str, folder: Path) -> None:
    """Refuse a folder that holds another run."""
    for path in filter(Path.exists, [folder / MODEL, folder / STATE, folder / BEST]):
        header = checkpoints.read_header(path)
        stored, asked = _identity(header.system, header.corpus), _identity(system, corpus_fingerprint)
        for key in asked:
            if stored.get(key) != asked[key]:
                raise InputError(
                    f"{folder}: holds a run whose {key} is {stored.get(key)!r}, not {asked[key]!r}; "
                    "choose another --out, or pass --overwrite to replace it"
                )


def train(system: System, corpus: Corpus, folder: Path, overwrite: bool = False) -> bool:
    """Train or resume a system in ``folder``, and return whether there was work to do."""
    accelerator, corpus_fingerprint = hardware.start(), fingerprint(corpus)
    with hardware.exclusive(accelerator, folder / ".lock", folder):
        try:
            check_folder(system, corpus_fingerprint, folder)
            replace = False
        except InputError:
            if not (replace := overwrite):
                raise
        finished = (folder / MODEL).exists() and not replace
        if not finished:
            if (folder / STATE).exists() and not replace:
                model, _ = checkpoints.load_model(folder / STATE)
                progress = checkpoints.read_header(folder / STATE).progress
            else:
                hardware.seed_torch(system.seed)
                model, progress = registry.family(system.family).create(system.model, corpus), Progress()
            accelerator.wait_for_everyone()
            # The old run is deleted only after the new model has loaded, so that a mistyped name loses nothing.
            if replace and accelerator.is_main_process:
                for name in (MODEL, STATE, BEST, LOG):
                    (folder / name).unlink(missing_ok=True)
                _remove_exported(folder)
            header = Header(system, corpus_fingerprint, model.assets(), progress)
            if any(parameter.requires_grad for parameter in model.parameters()):
                _fit(accelerator, model, header, corpus, folder)
            elif accelerator.is_main_process:
                checkpoints.save(folder / BEST, header, model)
        if accelerator.is_main_process:
            if not finished:
                _export(model, folder)
                (folder / BEST).replace(folder / MODEL)
            # A process that is killed during a write leaves a .part file.
            for leftover in [folder / STATE, *folder.glob(".*.safetensors.*.part")]:
                leftover.unlink(missing_ok=True)
    return not finished


def _export(model: Model[Any, Any], folder: Path) -> None:
    """Let the model write its own files, such as an adapter, with the weights that were selected."""
    checkpoints.load_weights(folder / BEST, model)
    _remove_exported(folder)
    draft = folder / ".export"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    model.export(draft, folder)
    if names := sorted(path.name for path in draft.iterdir()):
        with atomic_write(folder / _EXPORTED) as stream:
            stream.write(msgspec.json.encode(names))
    for name in names:
        (draft / name).replace(folder / name)
    draft.rmdir()


def _remove_exported(folder: Path) -> None:
    if not (listing := folder / _EXPORTED).exists():
        return
    names = decode_json(listing.read_bytes(), list[str], listing)
    for path in [*(path for path in folder.iterdir() if path.name in names), listing]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _dev_scores(
    model: Model[Any, Any], corpus: Corpus, targets: Sequence[Target], system: System
) -> dict[str, float | None]:
    metrics = select_metrics(system.training.dev_metrics)
    scored = not all(metric.reads_reply for metric in metrics.values())
    # Measure the addressees even if the network would withhold them as no better than chance.
    decoding = msgspec.structs.replace(system.decodings[MAIN_DECODING], addressee="always")
    rows = predict_rows(model, corpus, targets, decoding, scored)
    found = mpc_eval.score({f"{system.name}, training.dev_metrics": rows}, metrics=metrics).scores()
    return {name: found.get(name) for name in metrics}


def _selection_value(select: str, update: int, dev: Mapping[str, float | None]) -> float:
    """The weights with the lowest value are kept."""
    if select == "last":
        return -update
    name, direction = "loss", -1
    if select != "loss":
        metric, *_ = select_metrics(select).values()
        name, direction = metric.name, metric.direction
    if (value := dev.get(name)) is None:
        raise InputError(f"training.select: {select} has no value on the dev split; choose another")
    return -direction * value


def _fit(
    accelerator: Accelerator, model: Model[Any, Any], header: Header, corpus: Corpus, folder: Path
) -> None:
    system, settings, progress = header.system, header.system.training, header.progress
    examples = model.examples(corpus, batching.subset(model.targets(corpus, "train"), settings.examples))
    dev_targets = batching.subset(model.targets(corpus, "dev"), settings.dev_examples)
    dev_examples = model.examples(corpus, dev_targets)
    if not examples:
        raise InputError(f"the train split of corpus {corpus.name!r} has no example for {system.name}")
    if not dev_examples and settings.select != "last":
        raise InputError(
            f"the dev split of corpus {corpus.name!r} has no example; add some, or --set training.select=last"
        )
    stepper = Stepper(accelerator, model, settings, system.seed)
    if progress.update:
        checkpoints.load_optimizer(folder / STATE, stepper.optimizer)
    per_epoch = math.ceil(len(examples) / settings.batch_size)
    total = settings.updates or settings.epochs * per_epoch
    lengths = [model.length(example) for example in examples]
    batches = batching.training_batches(lengths, settings.batch_size, settings.bucket_batches, system.seed)

    def log(entry: dict[str, Any]) -> None:
        if accelerator.is_main_process:
            with (folder / LOG).open("ab") as stream:
                # Updates after the last checkpoint are done again, and must not be logged twice.
                stream.truncate(min(progress.log_bytes, stream.tell()))
                stream.write(msgspec.json.encode({"update": progress.update} | entry) + b"\n")
            progress.log_bytes = (folder / LOG).stat().st_size

    def validate() -> None:
        dev: dict[str, Any] = stepper.evaluate(dev_examples) if dev_examples else {}
        dev |= model.review(corpus, dev_targets)
        header.assets = model.assets()
        if dev_examples and settings.dev_metrics:
            dev |= _dev_scores(model, corpus, dev_targets, system)
        log({"dev": dev})
        value = _selection_value(settings.select, progress.update, dev)
        progress.stale_validations += 1
        if progress.best is None or value < progress.best:
            progress.best, progress.stale_validations = value, 0
            if accelerator.is_main_process:
                checkpoints.save(folder / BEST, header, model)

    saved_at = time.monotonic()
    remaining = islice(batches, progress.update, total)
    for indices in hardware.tracked(accelerator, system.folder_name, remaining, total - progress.update):
        progress.update += 1
        progress.examples += len(indices)
        rate = learning_rate(settings, progress.update, total)
        losses = stepper.update([examples[index] for index in indices], progress.update, rate)
        if not math.isfinite(losses["loss"]):
            raise InputError(
                f"{folder}: the loss is {losses['loss']} at update {progress.update}; "
                "lower training.learning_rate"
            )
        log({"examples": progress.examples, "learning_rate": rate, **losses})
        validating = progress.update == total or progress.update % (settings.validate_every or per_epoch) == 0
        if validating:
            validate()
        if progress.update == total or progress.stale_validations == settings.patience:
            break
        if accelerator.is_main_process and (
            validating or time.monotonic() - saved_at >= settings.checkpoint_seconds
        ):
            checkpoints.save(folder / STATE, header, model, stepper.optimizer)
            saved_at = time.monotonic()
