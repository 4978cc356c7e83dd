"""``human_sample``, ``human_score`` and ``human_correlate``."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpc_eval import choices
from mpc_eval.api.public import public
from mpc_eval.api.results import Correlations, Judgements
from mpc_eval.evaluation.plan import Plan
from mpc_eval.evaluation.ratings.key import encoded
from mpc_eval.human.aggregation import score_ratings
from mpc_eval.human.correlation import correlate_ratings
from mpc_eval.human.questions import Questions
from mpc_eval.human.sampling import Sampling, draw_sample
from mpc_eval.human.sheet import sheet
from mpc_eval.options import MeasuringOptions, Options, ReadingOptions, declared
from mpc_eval.reports.rating.page import page, page_warnings
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import PathLike, atomic_write, refuse_overwrite
from mpc_eval.support.names import Names, listed

_WRITERS = {".csv": sheet, ".html": page, ".htm": page}


@dataclass(frozen=True)
class Sheet:
    """What ``human_sample`` wrote."""

    paths: list[Path]
    """The page or sheet for each rater, or a single one for all raters."""
    key: Path
    lines: int
    """The number of items in the study."""
    warnings: list[str]

    @property
    def path(self) -> Path:
        """The first of ``paths``."""
        return self.paths[0]


@public(declared(ReadingOptions))
def human_sample(
    *sources: Any,
    output: PathLike = "sheet.csv",
    key: PathLike | None = None,
    n: int = 200,
    criteria: Names = None,
    scale: str | tuple[int, int] | None = None,
    judge_criteria: PathLike | None = None,
    raters: int = 1,
    overlap: int | None = None,
    seed: int = 0,
    show_reference: bool = False,
    common_rows: bool = False,
    **options: Any,
) -> Sheet:
    """Draw a blind sample for human raters, and write it with its key.

    Args:
        *sources: One or more systems, in any form that ``compare`` takes. The first is the baseline.
        output: A rating page (``.html``) or a sheet (``.csv``).
        key: Where to write the key. By default it is ``NAME.key.json`` beside the output.
        n: The number of rows, or whole conversations, to sample.
        criteria: What raters assess. The default is ``overall`` for replies, and the judge's three criteria for
            whole conversations.
        scale: A scale such as ``"1-5"`` or ``(1, 5)``. Without it, raters choose between two systems.
        judge_criteria: A TOML file with your own criteria, as for the judge. They become the default criteria.
        raters: Divide the sample among this many raters. Their files are ``NAME-1``, ``NAME-2`` and so on.
        overlap: The number of sampled rows that all those raters get. By default it is a fifth of the sample,
            but at least 30 rows or half of the sample.
        seed: The random seed of the sample and its order.
        show_reference: Whether raters see the reference reply.
        common_rows: Whether to sample from only the rows that all systems have.
        **options: The options for reading the input, as in ``score``.

    Returns:
        The ``paths`` for raters, the path of the ``key``, the number of items (``lines``) and the ``warnings``.

    Example:
        >>> systems = ["examples/baseline.jsonl", "examples/planner.jsonl"]
        >>> study = mpc_eval.human_sample(*systems, n=10, criteria="persona", raters=2, output="rate.html")
        >>> [path.name for path in (*study.paths, study.key)]
        ['rate-1.html', 'rate-2.html', 'rate.key.json']
    """
    questions = Questions.of(criteria, scale, judge_criteria)
    sampling, path = Sampling(n, seed, raters, overlap, common_rows), Path(output)
    if (write := _WRITERS.get(path.suffix.lower())) is None:
        raise InputError(f"{path}: end its name with .csv for a sheet, or with .html for a rating page")
    paths = [path] if raters == 1 else [path.with_stem(f"{path.stem}-{part + 1}") for part in range(raters)]
    key_path = Path(key) if key else path.with_suffix(".key.json")
    # Only the pairing of rows is needed, so the cheapest metric is computed.
    plan = Plan.of(sources, Options(metrics="empty_rate", judge_criteria=judge_criteria, **options))
    refuse_overwrite([*paths, key_path], plan.inputs())
    sample = draw_sample(plan, questions, sampling, prefer_conversations=write is page)
    files = {each: write(sample, part, show_reference) for part, each in enumerate(paths, 1)}
    _write_new({key_path: encoded(sample.key), **files})
    warnings = [*sample.warnings, *(page_warnings(sample, files) if write is page else ())]
    return Sheet(paths, key_path, len(sample.items), warnings)


def _write_new(files: dict[Path, bytes]) -> None:
    """An existing sheet may hold ratings, and an existing key is the only way to read them."""
    for path, content in files.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise InputError(
                f"{path}: already exists, and ratings may depend on it; choose another name, or delete it"
            )
    for path, content in files.items():
        with atomic_write(path) as stream:
            stream.write(content)


@public({})
def human_score(
    *sheets: PathLike,
    key: PathLike,
    alpha: float = choices.ALPHA,
    level: str | None = None,
    encoding: str = "utf-8",
) -> Judgements:
    """Compare systems by their human ratings, and measure the agreement between raters.

    Args:
        *sheets: Files saved from the rating page, filled sheets, or folders of them.
        key: The key that ``human_sample`` wrote.
        alpha: The significance level.
        level: The level of measurement for Krippendorff's alpha: ``nominal``, ``ordinal`` or ``interval``.
            By default it is nominal for win/tie/lose and interval for a scale.
        encoding: The text encoding of CSV sheets.

    Returns:
        The ``means``, the ``comparisons`` with the baseline, and the ``agreement`` for each criterion.

    Example:
        >>> study = mpc_eval.human_sample("examples/baseline.jsonl", "examples/planner.jsonl", n=10)
        >>> import csv
        >>> items = csv.DictReader(study.path.read_text("utf-8-sig").splitlines())
        >>> votes = [f"{item['item']},tie" for item in items]
        >>> _ = pathlib.Path("ann.csv").write_text("\\n".join(["item,overall", *votes]))
        >>> mpc_eval.human_score("ann.csv", key=study.key).comparisons[0].tie
        10
    """
    return Judgements.of(score_ratings(sheets, key, alpha, level, encoding))


@public(declared(MeasuringOptions))
def human_correlate(
    *sources: Any,
    ratings: Names = None,
    sheets: PathLike | Iterable[PathLike] | None = None,
    key: PathLike | None = None,
    **options: Any,
) -> Correlations:
    """Correlate each metric with the mean human rating of each reply or conversation, over all systems.

    Args:
        *sources: One or more systems, in any form that ``score`` takes.
        ratings: Fields of the records. Each holds a number, or a list of several raters' numbers.
        sheets: Instead of ``ratings``: files saved from the rating page, filled sheets, or folders of them.
            Win/tie/lose ratings are correlated with the difference between the two scores.
        key: The key for ``sheets``.
        **options: The options of ``score`` for reading the input and choosing the metrics.

    Returns:
        Pearson's and Spearman's coefficients for each criterion and metric, with 95% intervals.

    Example:
        >>> rows = [{"prediction": "yes " * words, "detail": words} for words in range(1, 6)]
        >>> [found] = mpc_eval.human_correlate(rows, ratings="detail", metrics="length").correlations
        >>> round(found.spearman.value, 3)
        1.0
    """
    return Correlations.of(correlate_ratings(sources, listed(ratings), sheets, key, Options(**options)))
