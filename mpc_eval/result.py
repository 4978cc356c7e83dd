"""The one result type. Its JSON form is a stable interface, and every output format is rendered from it."""

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from mpc_eval.row_table import RowTable
from mpc_eval.support.errors import unknown

FORMAT_VERSION = 1
FLOOR = "floor: "
"""The prefix of the name of each trivial baseline."""
NOT_COMPARABLE = "not comparable"
UNDECIDED = "undecided"
WHOLE = ("", "")
"""The field and value of a comparison on the whole test set."""


class Description(Struct, frozen=True):
    """How a table shows a metric. With it, a saved result can be shown without the metric's code."""

    title: str
    direction: int = 0
    """1 if higher is better, -1 if lower is, and 0 if neither is."""
    lowest: float | None = None
    highest: float | None = None
    decimals: Annotated[int, Meta(ge=0, le=20)] = 2


class Estimate(Struct, omit_defaults=True, gc=False):
    """A score with its 95% interval. ``reason`` says why either is missing."""

    value: float | None
    low: float | None
    high: float | None
    rows: int
    reason: str | None = None
    sd: float | None = None
    """The standard deviation over runs, of which ``value`` is then the mean."""


class LabelScores(Struct):
    precision: float
    recall: float
    f1: float
    rows: int


class Majority(Struct):
    """The scores of a system that always predicts the most frequent gold label."""

    label: str
    accuracy: float
    macro_f1: float


class Confusion(Struct):
    """A confusion matrix whose rows are the gold labels. A last label ``(none)`` is for replies without an act."""

    labels: list[str]
    counts: list[list[int]]
    per_label: dict[str, LabelScores]
    majority: Majority


class Slice(Struct):
    """The scores of the rows that have one value of a field."""

    rows: int
    metrics: dict[str, Estimate]


class Sample(Struct, omit_defaults=True):
    """A summary of one score, with which a gate can test it against a system without pairing their rows."""

    value: float
    """On the scale that is tested, which for perplexity is the logarithm."""
    error: float | None
    """The standard error, if there are at least two units."""
    units: int
    cases: int | None = None
    """For a share, the number of turns or questions that it is a share of."""


class Speaker(Struct):
    """How many scored turns with text one member has, and in how many conversations."""

    turns: int
    conversations: int


class System(Struct):
    """One system's scores. With several runs, counts are those of one run."""

    name: str
    rows: int
    metrics: dict[str, Estimate]
    skipped: dict[str, str] = {}
    confusion: Confusion | None = None
    slices: dict[str, dict[str, Slice]] = {}
    signature: str = ""
    unit: str = "row"
    units: int = 0
    empty: int = 0
    bases: dict[str, str] = {}
    """For a metric that depends on token counts, gold labels or personas, a hash of those."""
    vector_coverage: dict[str, float] = {}
    """The percentage of tokens that have a vector, in predictions and in references."""
    runs: dict[str, dict[str, float | None]] | UnsetType = UNSET
    """Where there are several, each run's own scores."""
    leaked: int | UnsetType = UNSET
    """The number of replies that contained a leak, such as reasoning or special tokens. Unknown before release 0.3."""
    leaks: dict[str, int] | UnsetType = UNSET
    """For each kind of leak that occurs, the number of replies that have it."""
    samples: dict[str, Sample] | UnsetType = UNSET
    """By metric: all tested metrics of whole conversations, and the group metrics of single replies."""
    speakers: dict[str, Speaker] | UnsetType = UNSET
    """The speakers of whole conversations, unless there are more than a hundred."""

    @property
    def floor(self) -> bool:
        return self.name.startswith(FLOOR)


class Comparison(Struct, omit_defaults=True):
    """One test of one metric between two systems."""

    baseline: str
    system: str
    metric: str
    test: str
    difference: float | None
    """System minus baseline."""
    low: float | None
    high: float | None
    p: float | None
    p_adjusted: float | None
    verdict: str
    """better, worse, undecided or not comparable; higher or lower for a metric where neither is better."""
    detectable: float | None = None
    """If there is no significant difference, the smallest true difference that is detectable with 80% power."""
    reason: str | None = None
    slice: dict[str, str] | None = None
    """The field and its value."""
    ratio: float | None = None
    """System over baseline, with its interval, for a metric that is tested on the log scale."""
    ratio_low: float | None = None
    ratio_high: float | None = None

    @property
    def decided(self) -> bool:
        return self.verdict not in (UNDECIDED, NOT_COMPARABLE)

    @property
    def where(self) -> tuple[str, str]:
        return next(iter(self.slice.items())) if self.slice else WHOLE


class Check(Struct, omit_defaults=True):
    """One rule of a gate, applied to one metric."""

    metric: str
    rule: str
    passed: bool
    message: str
    slice: dict[str, str] | None = None
    """The field and its value."""
    unseen: float | None = None
    """For a pass, the largest drop that the test set does not rule out."""


class InputFile(Struct):
    name: str
    sha256: str | None
    """None for standard input or a pipe."""


class Provenance(Struct):
    """How a result was made."""

    command: str
    """The equivalent command line. Data that was passed in memory appears as ``<name>``."""
    inputs: list[InputFile]


class Result(Struct, omit_defaults=True, dict=True):
    """The scores, tests and checks of one command."""

    format_version: int
    signature: str
    warnings: list[str]
    systems: list[System]
    comparisons: list[Comparison]
    alpha: float | None = None
    checks: list[Check] = []
    metrics: dict[str, Description] = {}
    """Empty in results that were saved before release 0.3."""
    hint: str | None = None
    """Never set. The field exists so that a result that release 0.3 saved with a hint is loaded without loss."""
    provenance: Provenance | None = None

    @property
    def per_row(self) -> RowTable:
        """Each row's own scores, if ``score`` was asked for them. They are not part of the JSON form."""
        if "rows" not in vars(self):
            raise AttributeError("this result has no per-row scores; pass per_row=True to score")
        rows: RowTable = vars(self)["rows"]
        return rows

    @per_row.setter
    def per_row(self, rows: RowTable) -> None:
        vars(self)["rows"] = rows

    @property
    def passed(self) -> bool:
        """Whether no check of a gate failed."""
        return all(check.passed for check in self.checks)

    def __bool__(self) -> bool:
        """False if a check failed, so that ``assert gate(...)`` works."""
        return self.passed

    def about(self, metric: str) -> Description:
        return self.metrics.get(metric) or Description(metric)

    def incomparable(self) -> list[str]:
        """The metrics on which the systems are not comparable, because their token counts or gold fields differ."""
        names = dict.fromkeys(name for system in self.systems for name in system.bases)
        return [
            name for name in names if len({system.bases.get(name) for system in self.systems} - {None}) > 1
        ]

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields | {"passed": self.passed} if self.checks else fields

    def scores(self, system: str | None = None) -> dict[str, float]:
        """The defined values of one system, by default the first, without intervals."""
        systems = {each.name: each for each in self.systems}
        if system and system not in systems:
            raise unknown("system", system, systems)
        chosen = systems[system] if system else self.systems[0]
        return {
            name: estimate.value for name, estimate in chosen.metrics.items() if estimate.value is not None
        }
