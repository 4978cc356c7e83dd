"""ParlAI's world logs. A record is an episode, and each of its parleys is a teacher's act and the model's."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mpc_eval.data.adapters.base import Shape
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.table import Table
from mpc_eval.support.errors import InputError

_PERSONA = "your persona:"

Act = dict[str, Any]


def _unfold(tables: Iterator[Table], _: Wanted) -> Iterator[Table]:
    episodes = 0
    for table in tables:
        yield _rows(table, episodes)
        episodes += table.size


def _rows(table: Table, before: int) -> Table:
    """One row for each parley; or for self-chats, which have no labels, one whole conversation for each episode."""
    episodes = [_parleys(dialog, table.place(row)) for row, dialog in enumerate(table.parsed("dialog"))]
    if not any(_labels(parley[0]) for episode in episodes for parley in episode):
        return _self_chats(table, episodes)
    rows, owners, histories = [], [], []
    openings = table.parsed("context")
    for owner, episode in enumerate(episodes):
        turns = [_turn(act) for act in openings[owner] or () if isinstance(act, dict)]
        persona: list[str] = []
        for teacher, *models in episode:
            for line in str(teacher.get("text") or "").split("\n"):
                if line.startswith(_PERSONA):
                    persona = [*persona, line.removeprefix(_PERSONA).strip()]
                elif line:
                    turns.append({"speaker": "partner", "text": line})
            model, labels = models[-1] if models else {}, _labels(teacher)
            own = {"prediction": model.get("text"), "references": labels, "persona": persona or None}
            extras = {name: value for name, value in model.items() if name not in ("id", "text")}
            rows.append({**extras, **own, "dialogue_id": before + owner})
            owners.append(owner)
            histories.append((turns, len(turns)))
            # The model continues from the label, and from its own reply only where there is none.
            turns.append({"speaker": "self", "text": labels[0] if labels else model.get("text")})
    unfolded = Table.of_rows(rows, lambda row: table.place(owners[row]))
    unfolded = unfolded.adding({"context": lambda: [turns[:end] for turns, end in histories]})
    return replace(unfolded, names=unfolded.names | {"context"}, remarks=table.remarks)


def _parleys(dialog: Any, place: str) -> list[list[Act]]:
    """The parleys of one episode, without those that only pad a batch."""
    if not isinstance(dialog, list) or not all(_are_acts(parley) for parley in dialog):
        raise InputError(f"{place}, field 'dialog': expected a list of parleys, each a list of acts")
    return [parley for parley in dialog if parley and not parley[0].get("batch_padding")]


def _are_acts(parley: Any) -> bool:
    return isinstance(parley, list) and all(isinstance(act, dict) for act in parley)


def _labels(act: Act) -> list[Any] | None:
    labels = act.get("eval_labels") or act.get("labels")
    if not labels:
        return None
    return labels if isinstance(labels, list) else [labels]


def _turn(act: Act) -> Act:
    return {"speaker": act.get("id"), "text": act.get("text")}


def _self_chats(table: Table, episodes: list[list[list[Act]]]) -> Table:
    def spoken() -> list[Any]:
        return [
            [_turn(act) for parley in episode for act in parley if act.get("id") != "context"]
            for episode in episodes
        ]

    def openings() -> list[Any]:
        """The acts of the world itself do not belong to a participant."""
        return [
            [act.get("text") or "" for act in acts or () if isinstance(act, dict)]
            for acts in table.parsed("context")
        ]

    implied = {"turns": "dialog as turns", "context": "context as context"}
    return replace(table.adding({implied["turns"]: spoken, implied["context"]: openings}), implied=implied)


SHAPES = (Shape("a ParlAI world log", ("dialog",), ("dialog.0.0.text",), last_resort=True, unfold=_unfold),)
