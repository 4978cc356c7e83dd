"""The one training loop."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object, send_to_device

import mpc_eval
from mpc_eval import InputError
from reference_models import batching, checkpoints, hardware, registry
from reference_models.checkpoints import BEST, MODEL, STATE, Header, Progress
from reference_models.corpora.conversation import Corpus
from reference_models.corpora.storage import fingerprint
from reference_models.model import Model
from reference_models.prediction import predict_rows
from reference_models.recipe import MAIN_DECODING, System
from reference_models.settings import Training

LOG = "log.jsonl"


class Stepper:
    """A model with its optimiser, on this process's device."""

    def __init__(
        self, accelerator: Accelerator, model: Model[Any, Any], settings: Training, seed: int
    ) -> None:
        self.accelerator, self.model, self.settings, self.seed = accelerator, model, settings, seed
        self.parallel = accelerator.prepare_model(model)
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        groups = [
            {"params": [p for p in self.parameters if p.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [p for p in self.parameters if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(groups, lr=settings.learning_rate, fused=True)

    def _parts(self, module: torch.nn.Module, examples: Sequence[Any], weights: dict[str, float]) -> Any:
        batch = send_to_device(self.model.collate(examples), self.accelerator.device)
        with hardware.autocast(self.accelerator.device, self.settings.precision):
            sums = module(batch)
        return {
            name: part.float() * (1 / weights[name] if weights[name] else 0) for name, part in sums.items()
        }

    def update(self, examples: Sequence[Any], number: int, rate: float) -> dict[str, float]:
        """One optimiser step on a batch, of which each process takes its pieces."""
        rank, processes = self.accelerator.process_index, self.accelerator.num_processes
        rounds = math.ceil(min(self.settings.accumulation, len(examples)) / processes)
        pieces = np.array_split(np.arange(len(examples)), rounds * processes)
        weights, totals = self.model.weights(examples), Counter[str]()
        self.parallel.train()
        for piece in range(rank, len(pieces), processes):
            chosen = [examples[index] for index in pieces[piece]]
            hardware.seed_torch(self.seed, number, piece)
            last = piece + processes >= len(pieces)
            with nullcontext() if last else self.accelerator.no_sync(self.parallel):
                # A process left without examples must still join the exchange of gradients.
                parts = self._parts(self.parallel, chosen or examples[:1], weights)
                # Processes average their gradients, and the weights already cover the whole batch.
                torch.stack(list(parts.values())).sum().mul(processes if chosen else 0).backward()
            if chosen:
                totals.update({name: part.item() for name, part in parts.items()})
        if self.settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.settings.clip_norm)
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        self.optimizer.step()
        self.optimizer.zero_grad()
        return _summed_over_processes(totals)

    @torch.no_grad()
    def evaluate(self, examples: Sequence[Any]) -> dict[str, float]:
        self.model.eval()
        size = math.ceil(self.settings.batch_size / self.settings.accumulation)
        batches = list(enumerate(batching.by_length([self.model.length(e) for e in examples], size)))
        weights, totals = self.model.weights(examples), Counter[str]()
        for number, indices in batches[self.accelerator.process_index :: self.accelerator.num_processes]:
            hardware.seed_torch(self.seed, 0, number)
            parts = self._parts(self.model, [examples[index] for index in indices], weights)
            totals.update({name: part.item() for name, part in parts.items()})
        return _summed_over_processes(totals)


def _summed_over_processes(parts: Counter[str]) -> dict[str, float]:
    totals = Counter[str]()
    for share in gather_object([parts]):
        totals.update(share)
    return {"loss": totals.total(), **totals}


def learning_rate(settings: Training, update: int, total: int) -> float:
    """The rate of an update, counted from 1: a linear rise, then constant or a linear fall."""
    rise = round(settings.warmup * total)
    if update <= rise:
        return settings.learning_rate * update / rise
    fall = (total - update + 1) / (total - rise) if settings.schedule == "linear" else 1
    return settings.learning_rate * fall


def _identity(system: System, corpus: str) -> dict[str, Any]:
    """Everything that decides the weights."""
    identity = {"corpus": corpus, "family": system.family, "seed": system.seed}
    tables = {"model": system.model, "training": system.training}
    if system.training.select in system.training.dev_metrics:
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
    """Train or resume a system in ``folder``, and say whether there was work to do."""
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
            # Only now that the new model exists, so that a mistyped name costs no finished run.
            if replace and accelerator.is_main_process:
                for name in (MODEL, STATE, BEST, LOG):
                    (folder / name).unlink(missing_ok=True)
            header = Header(system, corpus_fingerprint, model.assets(), progress)
            if any(parameter.requires_grad for parameter in model.parameters()):
                _fit(accelerator, model, header, corpus, folder)
            elif accelerator.is_main_process:
                checkpoints.save(folder / BEST, header, model)
        if accelerator.is_main_process:
            if not finished:
                (folder / BEST).replace(folder / MODEL)
            # Drafts are what a kill in the middle of a write leaves.
            for leftover in [folder / STATE, *folder.glob(".*.safetensors.*.part")]:
                leftover.unlink(missing_ok=True)
    return not finished


def _fit(
    accelerator: Accelerator, model: Model[Any, Any], header: Header, corpus: Corpus, folder: Path
) -> None:
    system, settings, progress = header.system, header.system.training, header.progress
    examples = model.examples(corpus, model.targets(corpus, "train"))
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
        if dev_examples and settings.dev_metrics:
            scored = not {"ppl", "acc"}.isdisjoint(settings.dev_metrics)
            rows = predict_rows(model, corpus, dev_targets, system.decodings[MAIN_DECODING], scored)
            scores = mpc_eval.score(rows, metrics=list(settings.dev_metrics)).to_dict()["systems"][0]
            dev |= {name: metric["value"] for name, metric in scores["metrics"].items()}
        log({"dev": dev})
        value = progress.update if settings.select == "last" else dev.get(settings.select)
        if value is None:
            raise InputError(
                f"training.select: {settings.select} has no value on the dev split; choose another"
            )
        value = value if settings.select in {"loss", "ppl"} else -value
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
