"""The one result type. Its JSON form is the contract, and every output format is a function of it."""

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from mpc_eval.row_table import RowTable
from mpc_eval.support.errors import unknown

FORMAT_VERSION = 1
FLOOR = "floor: "
"""How the name of a system starts that ``floors`` added."""
NOT_COMPARABLE = "not comparable"
UNDECIDED = "undecided"
WHOLE = ("", "")
"""The field and value of a comparison that is of no slice."""


class Description(Struct, frozen=True):
    """What a table needs to know of a metric, so that a saved result shows without the code that made it."""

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
    """What always answering the commonest gold label would score."""

    label: str
    accuracy: float
    macro_f1: float


class Confusion(Struct):
    """Rows are gold. A last label ``(none)`` holds the replies without a predicted act."""

    labels: list[str]
    counts: list[list[int]]
    per_label: dict[str, LabelScores]
    majority: Majority


class Slice(Struct):
    """The scores of the rows that have one value of a field."""

    rows: int
    metrics: dict[str, Estimate]


class Sample(Struct, omit_defaults=True):
    """A summary of one score, with which a gate can test it against a system whose rows do not pair."""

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
    """For a metric that rests on token counts, gold labels or personas, a hash of those."""
    vector_coverage: dict[str, float] = {}
    """The percentage of tokens that have a vector, in predictions and in references."""
    runs: dict[str, dict[str, float | None]] | UnsetType = UNSET
    """Where there are several, each run's own scores."""
    leaked: int | UnsetType = UNSET
    """The number of replies that held reasoning, special tokens or the like. Unknown before release 0.3."""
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
    """For an undecided result, the smallest true difference that would be found four times in five."""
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
    """Empty in what releases before 0.3 saved."""
    hint: str | None = None
    """Always None. Results of earlier releases may have a suggestion here."""
    provenance: Provenance | None = None

    @property
    def per_row(self) -> RowTable:
        """Each row's own scores, if ``score`` was asked for them. They are no part of the JSON form."""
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
        """So that ``assert gate(...)`` can fail."""
        return self.passed

    def about(self, metric: str) -> Description:
        return self.metrics.get(metric) or Description(metric)

    def incomparable(self) -> list[str]:
        """The metrics on which the systems do not compare, since they rest on different things."""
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
