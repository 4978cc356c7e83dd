"""The settings that all model families share. docs/guides/models.md explains each."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from mpc_eval import InputError
from mpc_eval.metrics.catalogue import metric_name, select_metrics
from mpc_eval.support.errors import unknown

Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
NonNegative = Annotated[float, Meta(ge=0, le=1e9)]
Share = Annotated[float, Meta(ge=0, le=1)]
Seed = Annotated[int, Meta(ge=0)]
Precision = Literal["auto", "bf16", "fp32"]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Base of every table of a recipe. Give each field a default."""


class Training(Settings, frozen=True):
    """The ``[training]`` table."""

    batch_size: Count = 16
    """Examples per update, over all processes and accumulation steps."""
    accumulation: Count = 1
    """The number of pieces into which a batch is split to fit in memory."""
    bucket_batches: Count = 50
    """Batches whose examples are sorted by length together; 1 leaves them shuffled."""
    examples: Count | None = None
    """Train on only this many examples, the same ones for every system and seed."""
    epochs: Count = 1
    updates: Count | None = None
    """If it is set, it replaces ``epochs``."""
    learning_rate: Positive = 1e-3
    schedule: Literal["constant", "linear"] = "constant"
    warmup: Share = 0.0
    weight_decay: NonNegative = 0.0
    clip_norm: NonNegative = 1.0
    precision: Precision = "auto"
    validate_every: Count | None = None
    """In updates; by default, once an epoch. The last update is always validated."""
    dev_examples: Count | None = None
    dev_metrics: tuple[str, ...] = ()
    """Scorer metrics to log at each validation, for which the dev examples are decoded."""
    select: str = "loss"
    """Which weights are kept: best dev ``loss``, best of one of ``dev_metrics``, or ``last``."""
    patience: Count | None = None
    """Stop after this many validations without a new best."""
    checkpoint_seconds: NonNegative = 300.0

    def __post_init__(self) -> None:
        metrics = select_metrics(self.dev_metrics) if self.dev_metrics else {}
        if self.selects_by_metric and not (metrics and metric_name(self.select) in metrics):
            choices = ", ".join(["loss", "last", *metrics])
            raise ValueError(f"select is {self.select!r}; choose from {choices}, or add a dev metric")

    @property
    def selects_by_metric(self) -> bool:
        return self.select not in ("loss", "last")


class Decoding(Settings, frozen=True):
    """The ``[decoding]`` table. A new key's default must leave the other strategies' replies as they are."""

    strategy: Literal["greedy", "beam", "sample", "mmi"] = "greedy"
    beams: Count = 4
    top_k: Count = 50
    temperature: Positive = 1.0
    max_tokens: Annotated[int, Meta(ge=0)] = 64
    """With 0, the gold replies are scored and no reply is generated."""
    act: str = "likeliest"
    """For models that plan: ``likeliest``, ``sample``, ``gold``, or the act to force."""
    batch_size: Count = 64
    examples: Count | None = None
    """Predict only this many, the same ones for every system."""
    precision: Precision = "auto"
    seed: Seed = 0
    candidates: Annotated[int, Meta(ge=1, le=10_000)] = 32
    """For ``mmi``: how many sampled replies are ranked."""
    mmi_weight: NonNegative = 0.9
    """For ``mmi``: how much a reply's likelihood without a context counts against it."""
    addressee: Literal["checked", "always"] = "checked"
    """When a persona network writes ``predicted_addressee``: if it beat chance on dev labels, or always."""
    act_balance: Share = 0.0
    """For models that plan: each act's probability is divided by its frequency to this power."""


S = TypeVar("S", bound=Settings)


def convert(table: Any, kind: type[S], place: str) -> S:
    """Settings from a TOML or JSON table; an unknown key or a wrong value is an InputError."""
    for key in table if isinstance(table, dict) else ():
        if key not in kind.__struct_fields__:
            raise InputError(f"{place}: {unknown('key', key, kind.__struct_fields__)}")
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: {error}") from error
