"""Timing the updates of a transformers trainer."""

import time

import torch
import transformers


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


class Clock(transformers.TrainerCallback):
    """Records the end of each update, so that the trainer's start-up and first update can be left out."""

    def __init__(self) -> None:
        self.ticks: list[float] = []

    def on_step_end(self, *args, **kwargs) -> None:
        self.ticks.append(now())
