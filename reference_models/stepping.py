"""One update of a model, shared among processes and accumulation steps."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object, send_to_device

from reference_models import batching, hardware
from reference_models.model import Model
from reference_models.settings import Training

_MEMORY_HINT = "raise training.accumulation, which splits each batch without changing its gradient"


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

    @hardware.out_of_memory_hint(_MEMORY_HINT)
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

    @hardware.out_of_memory_hint(_MEMORY_HINT)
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
