"""MT-Bench's model answers, and its questions as a file of references. Each turn of a question is a row."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from mpc_eval.data.adapters.base import FAILED, Shape
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.table import Table, follow

_SEVERAL = "{count} of its answers have several choices, of which the first is scored"
_FAILURE = "$ERROR$"
"""What FastChat writes as the answer when all attempts at a request failed."""

Record = dict[str, Any]


def _texts(turns: Any) -> list[Any]:
    """Arena-Hard uses the same layout, with an object for each turn."""
    return (
        [turn.get("content") if isinstance(turn, dict) else turn for turn in turns]
        if isinstance(turns, list)
        else []
    )


def _answers(record: Record, side: str) -> list[Record]:
    system = {"system": record.get("model_id")} if side == "prediction" else {}
    texts = _texts(follow(record, ["choices", "0", "turns"])) or [None]
    return [{side: None if text == _FAILURE else text, **system} for text in texts]


def _questions(record: Record, _: str) -> list[Record]:
    asked = [{"speaker": "user", "text": text} for text in _texts(record.get("turns"))]
    return [
        {"context": asked[: turn + 1], "reference": follow(record, ["reference", str(turn)]) or None}
        for turn in range(len(asked))
    ]


def _unfold(
    turns_of: Callable[[Record, str], list[Record]], tables: Iterator[Table], wanted: Wanted
) -> Iterator[Table]:
    for table in tables:
        rows, records, remarks = [], [], Counter[str]()
        for index, record in enumerate(table.rows()):
            remarks[_SEVERAL] += follow(record, ["choices", "1"]) is not None
            question = record["question_id"]
            others = {name: value for name, value in record.items() if name not in ("choices", "turns")}
            for number, turn in enumerate(turns_of(record, wanted.side), 1):
                rows.append(
                    {**others, **turn, "id": f"{question}/{number}", "dialogue_id": question, "turn": number}
                )
                records.append(index)
                remarks[FAILED] += turn.get("prediction", "") is None
        unfolded = Table.of_rows(rows, table.take(records).place)
        yield replace(unfolded, remarks=table.remarks).remarking(remarks)


SHAPES = (
    Shape(
        "MT-Bench answers",
        ("question_id", "choices"),
        ("choices.0.turns",),
        fits=lambda _, wanted: not (wanted.requested.get("prediction") or wanted.requested.get("turns")),
        unfold=partial(_unfold, _answers),
    ),
    Shape(
        "MT-Bench questions",
        ("question_id", "category", "turns"),
        fits=lambda _, wanted: wanted.side == "reference",
        unfold=partial(_unfold, _questions),
    ),
)
