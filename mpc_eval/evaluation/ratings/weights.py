"""For each system, the human ratings of some rows, each weighted by the inverse of its sampling probability."""

import math
from dataclasses import dataclass

import numpy as np

from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.ratings.conversations import conversation_starts
from mpc_eval.evaluation.ratings.inclusion import dialogue_first_chances, dialogue_first_log_odds
from mpc_eval.evaluation.ratings.key import SheetKey, load_key, plain_heading
from mpc_eval.evaluation.ratings.matching import rated_in_fields, rated_on_sheets
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.support.arrays import Array, Floats, Ints, offsets_of
from mpc_eval.support.errors import InputError, unknown

_CONVINCING_LOG_ODDS = math.log(1000)


@dataclass(frozen=True)
class RatedRows:
    """One value for each row of a scan."""

    ratings: Floats
    """NaN for a row that nobody rated."""
    weights: Floats


@dataclass(frozen=True)
class RatedSample:
    """The ratings for one criterion."""

    scans: list[RatedRows]
    notes: list[str]
    of_conversations: bool
    """Whether each rating is of a whole conversation. It is then in the conversation's first row."""
    lower_is_better: bool = False


def from_field(evaluation: Evaluation, field: str) -> RatedSample:
    """The rated rows count as a uniform sample, unless they have the pattern that ``human sample`` gives."""
    scans, rated = evaluation.scans, rated_in_fields(evaluation.scans, [field])
    sample = RatedSample([], [], field in rated.of_conversations)
    for scan, ratings in zip(scans, _by_scan(scans, rated.ratings[field]), strict=True):
        population = _population(scan, sample.of_conversations)
        dialogues, weights = _dialogues(scan, population), np.ones(scan.rows)
        drawn = np.flatnonzero(~np.isnan(ratings[population]))
        if len(drawn) and dialogue_first_log_odds(dialogues, drawn) > _CONVINCING_LOG_ODDS:
            weights[population] = 1 / dialogue_first_chances(dialogues, len(drawn))
            if np.ptp(weights[population]):
                sample.notes.append(
                    f"the rows rated in {field} are spread over dialogues as in a sample of `human sample`, so "
                    "rows of long dialogues get more weight"
                )
        sample.scans.append(RatedRows(ratings, weights))
    return sample


def from_sheets(evaluation: Evaluation, criterion: str, pairwise: bool) -> RatedSample:
    """With ``pairwise``, votes become a win rate against the first system: 100, 50 or 0 for each."""
    options, scans = evaluation.plan.options, evaluation.scans
    assert options.calibrate_key is not None
    key = load_key(options.calibrate_key)
    name = {plain_heading(name): name for name in key.criteria}.get(plain_heading(criterion))
    if name is None:
        raise unknown("criterion of the sheets", criterion, key.criteria)
    if pairwise == bool(key.scale):
        raise InputError(
            "win/tie/lose ratings calibrate win_* metrics, and all other metrics need pages or sheets with a --scale"
        )
    rated = rated_on_sheets(scans, options.calibrate_sheets, key, options.encoding)
    rows = sum(scan.rows for scan in scans)
    ratings, items = np.full(rows, np.nan), np.full(rows, -1)
    ratings[rated.replies] = 50 + 50 * rated.ratings[name] if pairwise else rated.ratings[name]
    items[rated.replies] = np.arange(len(key.lines))
    if rated.baselines is not None:
        if rated.baselines.max() >= scans[0].rows:
            raise InputError(f"raters compared each system with {key.systems[0]}; name that system first")
        ratings[rated.baselines], items[rated.baselines] = 50, items[rated.replies]
    sample = RatedSample([], list(rated.warnings), key.of_conversations, name in key.lower_is_better)
    for scan, own, numbers in zip(scans, _by_scan(scans, ratings), _by_scan(scans, items), strict=True):
        weights = (_recorded_weights if key.design else _inferred_weights)(scan, numbers, key, sample.notes)
        sample.scans.append(RatedRows(own, weights))
    return sample


def _recorded_weights(scan: RunStats, items: Ints, key: SheetKey, notes: list[str]) -> Floats:
    """``items`` has the index in the key of each row that was sampled, and -1 for the others."""
    assert key.design is not None
    size = len(_population(scan, key.of_conversations))
    if items.max() >= 0 and size != key.design.population:
        units = "conversations" if key.of_conversations else "rows"
        notes.append(
            f"{scan.title}: has {size:,} {units}, but the rated sample was drawn from {key.design.population:,}; "
            "the calibrated mean is valid only if the sample represents them"
        )
    chances = np.array([line.chance for line in key.lines.values()])
    return np.where(items >= 0, 1 / chances[items], 1)


def _inferred_weights(scan: RunStats, items: Ints, key: SheetKey, notes: list[str]) -> Floats:
    """For a stored key without a design. Only its seed shows whether the sample was uniform."""
    samples, drawn = np.array([line.sample for line in key.lines.values()]), np.flatnonzero(items >= 0)
    drawn, dialogues = drawn[np.argsort(samples[items[drawn]])], _dialogues(scan, np.arange(scan.rows))
    if np.array_equal(drawn, np.random.default_rng(key.seed).permutation(scan.rows)[: len(drawn)]):
        return np.ones(scan.rows)
    if dialogue_first_log_odds(dialogues, drawn) == -math.inf:
        notes.append(
            f"{scan.title}: the rated rows were not drawn dialogue by dialogue from these rows, so all get the "
            "same weight"
        )
        return np.ones(scan.rows)
    return 1 / dialogue_first_chances(dialogues, len(drawn))


def _by_scan(scans: list[RunStats], column: Array) -> list[Array]:
    return np.split(column, offsets_of([scan.rows for scan in scans])[1:-1])


def _population(scan: RunStats, of_conversations: bool) -> Ints:
    """The rows that could have a rating."""
    return conversation_starts(scan) if of_conversations else np.arange(scan.rows)


def _dialogues(scan: RunStats, rows: Ints) -> Ints:
    units = scan.units("dialogue")
    return np.arange(len(rows)) if units is None else np.unique(units[rows], return_inverse=True)[1]
