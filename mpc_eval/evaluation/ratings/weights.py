"""For each system, people's ratings of some rows, and how many rows each rating stands for."""

import math
from dataclasses import dataclass

import numpy as np

from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.ratings.inclusion import dialogue_first_chances, dialogue_first_log_odds
from mpc_eval.evaluation.ratings.key import SheetKey, load_key, plain_heading
from mpc_eval.evaluation.ratings.matching import rated_in_fields, rated_on_sheets
from mpc_eval.evaluation.run_stats import Scan
from mpc_eval.support.arrays import Floats, Ints, offsets_of
from mpc_eval.support.errors import InputError, unknown

_CONVINCING_LOG_ODDS = math.log(1000)


@dataclass(frozen=True)
class RatedRows:
    """One place for each row of a scan."""

    ratings: Floats
    """NaN where nobody rated."""
    weights: Floats


def from_field(evaluation: Evaluation, field: str) -> tuple[list[RatedRows], list[str]]:
    """The rated rows are taken as an even draw, unless they bear the mark of ``human sample``."""
    scans = evaluation.scans
    found, notes = [], []
    for scan, ratings in zip(
        scans, _by_scan(scans, rated_in_fields(scans, [field]).ratings[field]), strict=True
    ):
        drawn, weights = np.flatnonzero(~np.isnan(ratings)), np.ones(scan.rows)
        if len(drawn) and dialogue_first_log_odds(_dialogues(scan), drawn) > _CONVINCING_LOG_ODDS:
            weights = 1 / dialogue_first_chances(_dialogues(scan), len(drawn))
            if weights.min() < weights.max():
                notes.append(
                    f"the rows rated in {field} are spread over dialogues as `human sample` spreads them, so those "
                    "of long dialogues weigh more"
                )
        found.append(RatedRows(ratings, weights))
    return found, notes


def from_sheets(evaluation: Evaluation, criterion: str, pairwise: bool) -> tuple[list[RatedRows], list[str]]:
    """With ``pairwise``, votes become a win rate against the first system: 100, 50 or 0 for each."""
    options, scans = evaluation.plan.options, evaluation.scans
    assert options.calibrate_key is not None
    key = load_key(options.calibrate_key)
    names = {plain_heading(name): name for name in key.criteria}
    if plain_heading(criterion) not in names:
        raise unknown("criterion of the sheets", criterion, key.criteria)
    if pairwise == bool(key.scale):
        raise InputError("win/tie/lose sheets calibrate win_* metrics, and sheets with a --scale all others")
    rated = rated_on_sheets(scans, options.calibrate_sheets, key, options.encoding)
    given = rated.ratings[names[plain_heading(criterion)]]
    starts = offsets_of([scan.rows for scan in scans])
    ratings, samples = np.full(starts[-1], np.nan), np.full(starts[-1], -1)
    ratings[rated.replies] = 50 + 50 * given if pairwise else given
    samples[rated.replies] = [line.sample for line in key.lines.values()]
    if rated.baselines is not None:
        if rated.baselines.max() >= scans[0].rows:
            raise InputError(f"the sheets set each system against {key.systems[0]}; name that one first")
        ratings[rated.baselines], samples[rated.baselines] = 50, samples[rated.replies]
    found, notes = [], list(rated.warnings)
    for scan, own, numbers in zip(scans, _by_scan(scans, ratings), _by_scan(scans, samples), strict=True):
        on_sheet = np.flatnonzero(numbers >= 0)
        found.append(
            RatedRows(own, _sheet_weights(scan, on_sheet[np.argsort(numbers[on_sheet])], key, notes))
        )
    return found, notes


def _sheet_weights(scan: Scan, drawn: Ints, key: SheetKey, notes: list[str]) -> Floats:
    """A key does not say whether its rows were drawn evenly, with ``--unit row``. Its seed shows it."""
    even_draw = np.random.default_rng(key.seed).permutation(scan.rows)[: len(drawn)]
    if np.array_equal(drawn, even_draw):
        return np.ones(scan.rows)
    if dialogue_first_log_odds(_dialogues(scan), drawn) == -math.inf:
        notes.append(
            f"{scan.title}: the sheet's rows were not drawn dialogue by dialogue from these rows, so all weigh the same"
        )
        return np.ones(scan.rows)
    return 1 / dialogue_first_chances(_dialogues(scan), len(drawn))


def _by_scan(scans: list[Scan], column: Floats) -> list[Floats]:
    return np.split(column, offsets_of([scan.rows for scan in scans])[1:-1])


def _dialogues(scan: Scan) -> Ints:
    units = scan.units("dialogue")
    return np.arange(scan.rows) if units is None else np.unique(units, return_inverse=True)[1]
