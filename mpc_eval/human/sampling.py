"""Drawing a blind sample for raters. sheet.py writes it as CSV, and reports.rating as a page."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mpc_eval.data.values import Key
from mpc_eval.evaluation.align import pair_systems
from mpc_eval.evaluation.collect import scan_sources
from mpc_eval.evaluation.plan import Plan
from mpc_eval.evaluation.ratings import key as keys
from mpc_eval.evaluation.ratings.conversations import (
    Transcript,
    conversation_starts,
    has_conversations,
    transcripts,
)
from mpc_eval.evaluation.ratings.key import Design, Level, Line, SheetKey, Shown
from mpc_eval.evaluation.row_lookup import Exchange, exchanges
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.human import design
from mpc_eval.human.questions import Questions, no_common_turns
from mpc_eval.metrics.judge.criteria import Criterion
from mpc_eval.support.arrays import Ints
from mpc_eval.support.errors import InputError, excerpt, printable
from mpc_eval.support.names import counted, plain_name

MAX_ITEMS = 100_000
MAX_RATERS = 100
_CONSONANTS = "bcdfghjkmnpqrstvwxz"  # no spreadsheet reads a code of these as a number or a date


@dataclass(frozen=True)
class Sampling:
    """The size of a sample and its division. The fields are described in ``mpc_eval.human_sample``."""

    n: int
    seed: int
    raters: int
    overlap: int | None
    common_rows: bool

    def __post_init__(self) -> None:
        if self.n < 1 or self.seed < 0:
            raise InputError("the number of rows must be 1 or more, and the seed 0 or more")
        if not 1 <= self.raters <= MAX_RATERS:
            raise InputError(f"--raters must be from 1 to {MAX_RATERS}")
        if self.overlap is not None and (self.overlap < 0 or self.raters == 1):
            raise InputError("--overlap must be 0 or more, and needs --raters 2 or more")


@dataclass(frozen=True)
class Item:
    """What a rater sees at one time. It names no system."""

    code: str
    row: int
    """The index of its context in ``Sample.contexts``."""
    replies: list[str]
    transcripts: list[Transcript]
    """An item has either replies or whole conversations: one for a scale, and two for a preference."""
    not_asked: list[str]


@dataclass(frozen=True)
class Sample:
    """A study that is ready to be written."""

    key: SheetKey
    items: list[Item]
    contexts: list[Exchange]
    """The sampled rows. Empty for whole conversations."""
    warnings: list[str]

    def items_of(self, rater: int) -> list[Item]:
        """The items of one rater, who is counted from 1."""
        return [item for item in self.items if self.key.lines[item.code].part in (None, rater)]


@dataclass(frozen=True)
class _Drawn:
    """A sampled row or conversation, with one entry for each system in each list."""

    shown: list[Shown]
    id: Key | None
    chance: float
    exchange: Exchange | None
    transcripts: list[Transcript]

    def has(self, need: str | None) -> bool:
        """Whether it has what a criterion needs. A reply can be rated without a context."""
        if self.exchange is None:
            return need != "persona" or all(each.personas for each in self.transcripts)
        if need == "addressee":
            return bool(self.exchange.addressee) or self.exchange.answers is not None
        return need != "persona" or bool(self.exchange.persona)


def draw_sample(plan: Plan, questions: Questions, sampling: Sampling, prefer_conversations: bool) -> Sample:
    """``prefer_conversations`` decides the level for a single system, if the criteria leave it open."""
    scanned = scan_sources(plan)
    if len(scanned.scans) < 2 and not questions.scale:
        raise InputError(
            "win/tie/lose needs two systems; name another file, or rate on a scale with --scale 1-5"
        )
    # Pairing also checks that the ids of a single system are unique, which the key needs.
    paired = pair_systems(scanned, sampling.common_rows)
    scans, warnings = paired.scans, list(paired.notes)
    level: Level = "reply"
    if all(map(has_conversations, scans)):
        level = questions.level("conversation" if prefer_conversations or len(scans) > 1 else "reply")
    if paired.by_dialogue and len(scans) > 1 and level == "reply":
        raise no_common_turns()
    population = _paired_conversations(scans, warnings) if level == "conversation" else None
    size, units = scans[0].rows, scans[0].units(plan.options.unit)
    if population is not None:
        size, units = population.shape[1], scans[0].dialogues[population[0]]
    if (items := min(sampling.n, size) * (len(scans) - (not questions.scale))) > MAX_ITEMS:
        raise InputError(f"the sample would have {items:,} items, above the limit of {MAX_ITEMS:,}; lower -n")
    warnings += _size_warnings(sampling.n, size, units, level)

    generator = np.random.default_rng(sampling.seed)
    rows, chances = design.draw(size, units, sampling.n, generator)
    drawn = (
        _replies(scans, rows, chances.tolist())
        if population is None
        else _conversations(scans, population[:, rows], chances.tolist())
    )
    criteria = questions.criteria(level)
    drawn, not_asked = _ratable(drawn, criteria, warnings)
    arrange = design.rated_alone if questions.scale else design.side_by_side
    arrangement = arrange(len(drawn), len(scans), generator)

    systems = [printable(scan.title) for scan in scans]
    key = SheetKey(keys.FORMAT_VERSION, systems, list(criteria), questions.scale, sampling.seed, {})
    rubrics = {name: questions.rubric(each) for name, each in criteria.items() if each}
    lines = [
        Line(row, drawn[row].id, [drawn[row].shown[system] for system in sides], not_asked[row])
        for row, sides in arrangement
    ]
    key.lines = _coded(repr((key, lines)) + (repr(rubrics) if plan.options.judge_criteria else ""), lines)
    key.design = Design(level, "uniform" if units is None else "dialogue first", size, sampling.raters)
    key.rubrics = rubrics
    parts = design.divide(arrangement, sampling.raters, sampling.overlap)
    for line in lines:
        line.chance, line.part = drawn[line.sample].chance, parts.get(line.sample)
    contexts = [each.exchange for each in drawn if each.exchange]
    warnings += _content_warnings(systems, drawn, contexts)
    return Sample(key, list(_items(key, arrangement, drawn)), contexts, warnings)


def _paired_conversations(scans: Sequence[RunStats], warnings: list[str]) -> Ints:
    """First rows, with the shape [system, conversation]. Conversations of one dialogue are paired in order."""
    found: list[dict[tuple[int, int], int]] = []
    for scan in scans:
        starts, seen = conversation_starts(scan), Counter[int]()
        found.append({})
        for row, dialogue in zip(starts.tolist(), scan.dialogues[starts].tolist(), strict=True):
            found[-1][dialogue, seen[dialogue]] = row
            seen[dialogue] += 1
    common = [place for place in found[0] if all(place in own for own in found)]
    warnings += [
        f"{scan.title}: {len(own) - len(common):,} of its conversations are not sampled, because another system "
        "has fewer conversations with the same dialogue_id"
        for scan, own in zip(scans, found, strict=True)
        if len(own) > len(common)
    ]
    return np.array([[own[place] for place in common] for own in found])


def _size_warnings(n: int, size: int, units: Ints | None, level: Level) -> Iterator[str]:
    if n > size:
        yield f"the input has only {counted(size, 'row' if level == 'reply' else level)}, so all are sampled"
    if units is not None and (dialogues := len(np.unique(units))) < min(n, size):
        yield f"there are only {dialogues:,} dialogues, so some items share one; the tests treat items as independent"


def _replies(scans: Sequence[RunStats], rows: Ints, chances: list[float]) -> list[_Drawn]:
    positions, ids = [scan.file_positions()[rows].tolist() for scan in scans], scans[0].ids
    drawn = []
    for number, exchange in enumerate(exchanges(scans, rows)):
        shown = [
            Shown(printable(scan.title), own[number], keys.digest(reply.text))
            for scan, own, reply in zip(scans, positions, exchange.replies, strict=True)
        ]
        row_id = keys.stored_id(ids[rows[number]]) if ids else None
        drawn.append(_Drawn(shown, row_id, chances[number], exchange, []))
    return drawn


def _conversations(scans: Sequence[RunStats], first_rows: Ints, chances: list[float]) -> list[_Drawn]:
    found = transcripts(scans, list(first_rows))
    shown = [
        [
            Shown(
                printable(scan.title),
                position,
                each.digest,
                keys.stored_id(scan.ids[row] if scan.ids else None),
            )
            for row, position, each in zip(rows, scan.file_positions()[rows].tolist(), own, strict=True)
        ]
        for scan, rows, own in zip(scans, first_rows, found, strict=True)
    ]
    return [
        _Drawn([own[number] for own in shown], None, chance, None, [own[number] for own in found])
        for number, chance in enumerate(chances)
    ]


def _ratable(
    drawn: list[_Drawn], criteria: dict[str, Criterion | None], warnings: list[str]
) -> tuple[list[_Drawn], list[list[str]]]:
    """The rows with something to rate, and for each the criteria that do not apply. The judge skips those too."""
    needs = {name: each.needs for name, each in criteria.items() if each}
    not_asked = [[name for name, need in needs.items() if not each.has(need)] for each in drawn]
    for name, count in Counter(name for names in not_asked for name in names).items():
        if count == len(drawn):
            raise InputError(
                f"the criterion {excerpt(name)} needs the field {needs[name]!r}, which no sampled row has; "
                f"name its column with --field {needs[name]}=NAME, or choose another criterion"
            )
        warnings.append(
            f"{count:,} of {len(drawn):,} sampled rows have no {needs[name]}, and are not rated for {name}"
        )
    kept = [number for number, names in enumerate(not_asked) if len(names) < len(criteria)]
    return [drawn[number] for number in kept], [not_asked[number] for number in kept]


def _coded(identity: str, lines: list[Line]) -> dict[str, Line]:
    """Codes start with a hash of the study, so that ratings are never scored with the key of another study."""
    hashed = hashlib.sha256(identity.encode()).digest()
    study = "".join(_CONSONANTS[byte % len(_CONSONANTS)] for byte in hashed[:6])
    return {f"{study}-{number:0{len(str(len(lines)))}}": line for number, line in enumerate(lines, 1)}


def _items(key: SheetKey, arrangement: design.Arrangement, drawn: list[_Drawn]) -> Iterator[Item]:
    """Spaces around a reply are removed, because they could reveal its system."""
    for (code, line), (row, sides) in zip(key.lines.items(), arrangement, strict=True):
        if exchange := drawn[row].exchange:
            yield Item(code, row, [exchange.replies[side].text.strip() for side in sides], [], line.not_asked)
        else:
            yield Item(code, row, [], [drawn[row].transcripts[side] for side in sides], line.not_asked)


def _content_warnings(systems: list[str], drawn: list[_Drawn], contexts: list[Exchange]) -> Iterator[str]:
    if contexts and not any(each.context for each in contexts):
        yield "the rows have no context, so raters will see only the replies"
    for number, system in enumerate(systems if len(systems) > 1 and not contexts else ()):
        speakers = {turn.speaker for each in drawn for turn in each.transcripts[number].turns if turn.speaker}
        others = {
            turn.speaker
            for each in drawn
            for other, transcript in enumerate(each.transcripts)
            for turn in transcript.turns
            if other != number
        }
        if named := sorted(name for name in speakers - others if plain_name(system) in plain_name(name)):
            yield f"{system}: the speaker name {excerpt(named[0])} reveals this system to raters; rename the speaker"
