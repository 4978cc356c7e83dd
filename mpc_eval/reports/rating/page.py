"""Writing the rating page. Only what is listed here enters it, so its source names no system."""

from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from mpc_eval.data.conversation import Turn
from mpc_eval.evaluation.ratings import saved
from mpc_eval.evaluation.ratings.conversations import Transcript
from mpc_eval.evaluation.ratings.key import Rubric, SheetKey
from mpc_eval.evaluation.row_lookup import Exchange, clip
from mpc_eval.human.sampling import Sample
from mpc_eval.reports.html.assets import (
    TURN_SCRIPTS,
    TURN_STYLES,
    assets,
    display_name,
    present,
    script_hash,
    script_json,
    turn_data,
)
from mpc_eval.support.errors import excerpt

_TEXT_LENGTH = 30_000  # of one text, and of all turns in the context of a reply
_MAIL_BYTES = 15_000_000
_SCRIPTS = ("progress.js", "item.js", "questions.js", "app.js")


def page(sample: Sample, rater: int, show_reference: bool) -> bytes:
    """The page with one rater's items."""
    key, items = sample.key, sample.items_of(rater)
    rows = {row: number for number, row in enumerate(dict.fromkeys(item.row for item in items))}
    data = {
        "format": saved.FORMAT,
        "formatVersion": saved.FORMAT_VERSION,
        "id": key.study,
        "scale": key.scale,
        "criteria": [_criterion(key, name) for name in key.criteria],
        "contexts": [_context(sample.contexts[row], show_reference) for row in rows if sample.contexts],
        "items": [
            present(
                code=item.code,
                context=rows[item.row] if sample.contexts else None,
                replies=[clip(text, _TEXT_LENGTH) for text in item.replies],
                conversations=list(map(_conversation, item.transcripts)),
                notAsked=item.not_asked,
            )
            for item in items
        ],
    }
    script = "\n".join([assets(*TURN_SCRIPTS), *map(_own_asset, _SCRIPTS)])
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        _own_asset("page.html.jinja")
    )
    text = template.render(
        key=key,
        items=len(items),
        part=rater if key.design and key.design.raters > 1 else None,
        data=script_json(data),
        style=f"{assets(*TURN_STYLES)}\n{_own_asset('page.css')}",
        script=script,
        script_hash=script_hash(script),
    )
    return text.encode("utf-8", "backslashreplace")


def page_warnings(sample: Sample, pages: Mapping[Path, bytes]) -> Iterator[str]:
    noun = "whole conversations" if sample.key.of_conversations else "single replies"
    for name in sample.key.criteria:
        if name not in sample.key.rubrics:
            yield (
                f"the criterion {excerpt(name)} has no rubric for {noun}, so raters see only its name; "
                "define it in a file for --judge-criteria"
            )
    if (size := max(map(len, pages.values()))) > _MAIL_BYTES:
        yield f"a page of {size / 1e6:,.0f} MB may be too large for email; lower -n, or divide it with --raters"


def _own_asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _criterion(key: SheetKey, name: str) -> dict[str, Any]:
    rubric = key.rubrics.get(name, Rubric("", {}, False))
    return {
        "name": name,
        "question": rubric.question,
        "levels": sorted(rubric.levels.items()),
        "lowerIsBetter": rubric.lower_is_better,
    }


def _turn(position: int, turn: Turn) -> dict[str, Any]:
    """Raters see no acts, as the judge sees none. An act or extra spaces could also reveal a system."""
    plain = Turn(turn.text.strip(), turn.speaker, turn.reply_to, addressee=turn.addressee)
    return turn_data(position, plain, _TEXT_LENGTH)


def _context(row: Exchange, show_reference: bool) -> dict[str, Any]:
    """As many of the last turns as fit, and always the turn that the reply answers."""
    first, size = len(row.context), 0
    while first and size <= _TEXT_LENGTH:
        first -= 1
        size += len(row.context[first].text) + 20  # the constant limits the number of very short turns
    kept = sorted({*range(first, len(row.context)), *([] if row.answers is None else [row.answers])})
    return {"turns": [_turn(position, row.context[position]) for position in kept]} | present(
        speaker=display_name(row.speaker),
        addressee=display_name(row.addressee),
        answers=None if row.answers is None else row.answers + 1,
        persona=clip(row.persona, _TEXT_LENGTH) if row.persona else None,
        references=[clip(text, _TEXT_LENGTH) for text in row.references if show_reference],
    )


def _conversation(transcript: Transcript) -> dict[str, Any]:
    return {
        "turns": [
            _turn(position, turn) | ({} if turn.target else {"given": True})
            for position, turn in enumerate(transcript.turns)
        ],
        "personas": [
            [display_name(name), clip(text, _TEXT_LENGTH)]
            for name, text in sorted(transcript.personas.items())
        ],
    }
