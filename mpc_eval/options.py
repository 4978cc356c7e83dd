"""The options that the commands and the Python functions share.

Each option is declared once, as a field below. Its keyword, its command-line flag, its help text and its key in
the gate's configuration all come from that field. The module imports little, so that ``--help`` is fast.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import Field, dataclass, field, fields
from functools import cached_property
from typing import Any, Protocol, cast, runtime_checkable

from mpc_eval import choices
from mpc_eval.support.errors import InputError, check_choice
from mpc_eval.support.files import PathLike
from mpc_eval.support.names import Names, listed

MAX_RESAMPLES = 1_000_000
MAX_CONCURRENCY = 1000  # as many connections as the client keeps


@dataclass(frozen=True)
class Flag:
    """How an option is written on the command line."""

    help: str
    metavar: str | None = None
    """``FILE`` is a path, ``N`` an integer, and a name with ``=`` a mapping. A switch has none."""
    names: tuple[str, ...] = ()
    """By default, the keyword with hyphens."""
    repeatable: bool = False
    number: bool = False
    """Whether the value is a real number."""
    among: Collection[str] = ()
    """The allowed values."""


def option(default: Any, help: str, metavar: str | None = None, *names: str, **flag: Any) -> Any:
    """Declare an option. The arguments after its default are those of ``Flag``."""
    metadata = {Flag: Flag(help, metavar, names, **flag)}
    return field(default_factory=lambda: copy(default), metadata=metadata)


def declared(*groups: Any) -> dict[str, Field[Any]]:
    """The options of these classes, by keyword."""
    return {each.name: each for group in groups for each in fields(group)}


def flag_names(declaration: Field[Any]) -> tuple[str, ...]:
    """The option's spellings on the command line. The last is the long one."""
    flag: Flag = declaration.metadata[Flag]
    return flag.names or (f"--{declaration.name.replace('_', '-')}",)


def check_choices(options: Any) -> None:
    """Refuse a value that is not among the allowed values of its option."""
    for name, each in declared(options).items():
        among, value = each.metadata[Flag].among, getattr(options, name)
        if among and value is not None:
            check_choice(name.replace("_", " "), value, among)


def default_of(declaration: Field[Any]) -> Any:
    return cast(Callable[[], Any], declaration.default_factory)()


@runtime_checkable
class NamedMetric(Protocol):
    """What ``mpc_eval.metric`` returns."""

    @property
    def definition(self) -> str: ...


@runtime_checkable
class WordVectors(Protocol):
    """What ``mpc_eval.load_vectors`` returns."""

    dimensions: int
    fingerprint: str
    """A hash of the content, which does not depend on the file's name or format."""

    def lookup(self, words: Sequence[str]) -> tuple[Any, Any]:
        """A float32 row for each word, zero where it is unknown, and a mask of the known words."""


AnyMetric = str | NamedMetric | Callable[[Any], Any]
Paths = PathLike | Iterable[PathLike]
Limits = Mapping[str, float | str] | None


# Generating comparisons for these many fields would add 5 ms to the start of every command.
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ReadingOptions:
    """How to read the input."""

    references: Any = option(
        None,
        "Reference replies: one on each line, or records that are joined by id. Repeat for several.",
        "FILE",
        "-r",
        "--references",
        repeatable=True,
    )
    fields: Mapping[str, str] = option(
        {}, "The column that holds a field, as in prediction=output.text.", "FIELD=NAME", "--field"
    )
    encoding: str = option("utf-8", "The encoding of the input, if it is not UTF-8.", "NAME")
    input_format: str | None = option(
        None, "The file format, if the suffix does not show it.", among=choices.INPUT_FORMATS
    )
    raw: bool = option(False, "Score the replies as they are, including reasoning and special tokens.")
    silence: Names = option(
        None,
        "A reply that means silence, such as [SILENT], in rows with should_reply. Repeat for several.",
        "TEXT",
        repeatable=True,
    )
    agents: Names = option(
        None,
        "In whole conversations, score only this speaker's turns. Repeat for several.",
        "NAME",
        "--agent",
        repeatable=True,
    )
    session_gap: str | None = option(
        None,
        "Split a long channel into conversations at silences of this length, such as 30m. Default: 1h.",
        "TIME",
    )
    date_order: str | None = option(
        None,
        "The order of day, month and year in a chat export, if it is ambiguous.",
        among=choices.DATE_ORDERS,
    )
    unit: str = option(
        "dialogue",
        "The independent unit of intervals and tests. By default it is the dialogue.",
        among=choices.UNITS,
    )

    def __post_init__(self) -> None:
        check_choices(self)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class JudgeOptions:
    """Which LLM is the judge, how it is asked, and which human ratings calibrate a metric."""

    judge: str | None = option(None, "The LLM that rates replies or compares them in pairs.", "MODEL")
    judge_url: str | None = option(
        None, "The judge's OpenAI-compatible server. Without it, the model runs locally.", "URL"
    )
    judge_key_env: str | None = option(None, "The environment variable with the server's API key.", "NAME")
    judge_criteria: PathLike | None = option(None, "A TOML file with your own criteria.", "FILE")
    judge_brief: bool = option(False, "Ask for verdicts without explanations.")
    judge_turns: int | None = option(None, "Show the judge only the last N turns.", "N")
    judge_max_tokens: int = option(512, "The maximum length of an answer, in tokens.", "N")
    judge_max_missing: float = option(
        0.1, "The share of a system's rows that may have no verdict.", "SHARE", number=True
    )
    judge_concurrency: int = option(8, "The number of concurrent requests.", "N")
    judge_rpm: float | None = option(None, "The maximum number of requests per minute.", "N", number=True)
    judge_timeout: float = option(120.0, "How long to wait for an answer.", "SECONDS", number=True)

    calibrate: Mapping[str, str] = option(
        {}, "Estimate the mean human rating from this metric and the ratings of some rows.", "METRIC=FIELD"
    )
    calibrate_sheets: Paths = option(
        (),
        "Take those ratings from raters' saved files or sheets. FIELD is then one of their criteria.",
        "FILE",
        "--calibrate-sheet",
        repeatable=True,
    )
    calibrate_key: PathLike | None = option(None, "The key for those files.", "FILE")

    def check_judge(self) -> None:
        positive = {
            "--judge-turns": self.judge_turns,
            "--judge-max-tokens": self.judge_max_tokens,
            "--judge-concurrency": self.judge_concurrency,
            "--judge-rpm": self.judge_rpm,
            "--judge-timeout": self.judge_timeout,
        }
        for name, value in positive.items():
            if value is not None and not 0 < value < 1e9:
                raise InputError(f"{name} must be a number above 0")
        if self.judge_concurrency > MAX_CONCURRENCY:
            raise InputError(f"--judge-concurrency may be {MAX_CONCURRENCY:,} at most")
        if not 0 <= self.judge_max_missing <= 1:
            raise InputError("--judge-max-missing is a share from 0 to 1, such as 0.2")

    def judge_inputs(self) -> list[PathLike]:
        """The criteria file and the key. ``plan.input_files`` adds the raters' files, so no output replaces any."""
        return [path for path in (self.judge_criteria, self.calibrate_key) if path]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MetricOptions:
    """What to measure."""

    metrics: AnyMetric | Iterable[AnyMetric] | None = option(
        None,
        "Metrics or groups, as `mpc-eval metrics` lists them.",
        "A,B",
        "-m",
        "--metrics",
        repeatable=True,
    )
    scores: Names = option(
        None,
        "Use a numeric field of the file as a metric. Add :lower if lower is better.",
        "FIELD[:lower]",
        "--score",
        repeatable=True,
    )
    plugins: Paths = option(
        (), "Run this Python file and add the metrics that it defines.", "FILE", "--plugin", repeatable=True
    )
    profile: str = option(
        "standard",
        "Whose metric definitions to follow. In score, all shows every profile side by side.",
        among=(*choices.PROFILES, "all"),
    )
    tokenize: str = option(
        "profile",
        "Replace the profile's tokeniser. With none, text is used as it is.",
        among=choices.TOKENIZERS,
    )
    stem: bool = option(False, "Stem words for ROUGE.")
    all_personas: bool = option(False, "Match the personas of all participants, not only the responder's.")
    stopwords: PathLike | None = option(None, "The stop words for the persona metrics.", "FILE")
    vectors: PathLike | WordVectors | None = option(
        None, "Word vectors: a file, glove, or hf:MODEL.", "FILE|NAME"
    )
    models: Mapping[str, str] = option(
        {}, "Use another hub model or folder for a learned metric.", "METRIC=NAME", "--model"
    )
    device: str | None = option(None, "Where models run. By default they use a GPU if there is one.", "NAME")
    precision: str = option(
        "fp32",
        "The number format of learned metrics and local judges. bf16 is faster only on hardware that supports it.",
        among=("fp32", "bf16"),
    )
    runs: bool = option(False, "Treat the files of one system as repeated runs, not as shards.")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MeasuringOptions(JudgeOptions, MetricOptions, ReadingOptions):
    """The options of every command that computes metrics."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Options(MeasuringOptions):
    """All options of ``score``."""

    by: Names = option(
        None,
        "Slice the results by a field, or by party_size, context_length, reference_length, reply_distance, "
        "act_correct or pair.",
        "FIELD",
        repeatable=True,
    )
    floors: bool = option(
        False, "Add three trivial baselines: a constant reply, a random reference and the last turn."
    )


@dataclass(frozen=True)
class Testing:
    """How to test differences."""

    tests: Names = option("ttest", f"The tests to run: any of {', '.join(choices.TESTS)}.", "A,B")
    resamples: int = option(choices.RESAMPLES, "The resamples of the bootstrap and permutation tests.", "N")
    seed: int = option(0, "The random seed of those tests.", "N")
    alpha: float = option(choices.ALPHA, "The significance level.", "LEVEL", number=True)
    all_pairs: bool = option(False, "Test every pair of systems, not only each against the first.")
    common_rows: bool = option(False, "Use only the rows that all systems have.")

    def __post_init__(self) -> None:
        for name in self.names:
            check_choice("test", name, choices.TESTS)
        if not 1 <= self.resamples <= MAX_RESAMPLES or self.seed < 0 or not 0 < self.alpha < 1:
            raise InputError(
                f"resamples must be from 1 to {MAX_RESAMPLES:,}, the seed 0 or more, and alpha between 0 and 1"
            )

    @cached_property
    def names(self) -> list[str]:
        return listed(self.tests) or ["ttest"]


@dataclass(frozen=True)
class GateLimits:
    """The fixed limits of a gate."""

    min: Limits = option(None, "Fail below this score.", "METRIC=X")
    max: Limits = option(None, "Fail above this score.", "METRIC=X")
    max_drop: Limits = option(
        None,
        "Fail if the score is worse by more than X, or X%. Replaces the test of that metric.",
        "METRIC=X",
    )
    within: Limits = option(
        None, "Fail unless a drop of more than X, or X%, is ruled out. Replaces the test too.", "METRIC=X"
    )
    coverage: float | None = option(
        100, "The percentage of rows that a metric with a limit must be computed on.", "PERCENT", number=True
    )


SCORE_OPTIONS = declared(Options)
COMPARE_OPTIONS = declared(Testing, Options)
GATE_OPTIONS = declared(GateLimits, MeasuringOptions) | {
    name: COMPARE_OPTIONS[name] for name in ("alpha", "by")
}


def split_keywords(keywords: Mapping[str, Any]) -> tuple[Options, Testing]:
    testing = {name: value for name, value in keywords.items() if name in declared(Testing)}
    others = {name: value for name, value in keywords.items() if name not in testing}
    return Options(**others), Testing(**testing)
