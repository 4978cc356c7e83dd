"""Inspect's logs, as ``.eval`` archives or JSON. Each model is a system, and each epoch of a sample is a row."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from mpc_eval.data import values
from mpc_eval.data.adapters.base import CUT_OFF, FAILED
from mpc_eval.data.adapters.chat_log import ChatLog
from mpc_eval.data.adapters.export_files import ExportFile, has_keys
from mpc_eval.data.table import Table, follow
from mpc_eval.support.errors import InputError
from mpc_eval.support.names import natural_order

NAME = "an Inspect log"
_GRADES = {"C": 1, "P": 0.5, "I": 0, "N": 0}
_OPENING = re.compile(r'\s*\{\s*"(version|status|eval|error)"')
_ATTACHMENT = "attachment://"


class _Eval(Struct):
    model: str
    task: str = ""


class _Sample(Struct):
    id: str | int
    epoch: int = 1
    input: str | list[dict[str, Any]] = ""
    target: str | list[str] = ""
    output: dict[str, Any] = {}
    scores: dict[str, dict[str, Any]] | None = None
    metadata: dict[str, Any] | None = None
    attachments: dict[str, str] = {}


class _Log(Struct):
    eval: _Eval
    samples: list[_Sample] | None = None


def recognises(head: str) -> bool:
    return bool(_OPENING.match(head)) and has_keys(
        head, "{", r'eval"\s*:\s*\{', r'(run_id|task_id|eval_id)"', r'task"'
    )


def read(headers: Sequence[ExportFile], files: Sequence[ExportFile], log: ChatLog) -> Iterator[Table]:
    logs = list(_logs(headers, files))
    several_tasks = len({each.task for each, _ in logs}) > 1
    attempts: Counter[tuple[str, str | int]] = Counter()
    rows, remarks = [], Counter[str]()
    for run, samples in logs:
        for sample in sorted(samples, key=lambda each: (each.epoch, natural_order(str(each.id)))):
            item = f"{run.task}/{sample.id}" if several_tasks else sample.id
            attempts[run.model, item] += 1
            attempt = attempts[run.model, item]
            own = {
                "id": item if attempt == 1 else f"{item}/{attempt}",
                "dialogue_id": item,
                "system": run.model,
            }
            rows.append({**_row(sample), **own, "task": run.task})
            remarks[FAILED] += rows[-1]["prediction"] is None
            remarks[CUT_OFF] += follow(sample.output, ["choices", "0", "stop_reason"]) in (
                "max_tokens",
                "model_length",
            )
    if not rows:
        raise InputError(f"{log.label}: the log has no samples; run Inspect without --no-log-samples")
    if log.wanted.side == "reference":  # the targets, once for each sample
        rows = list(
            {row["id"]: {key: row[key] for key in ("id", "reference", "context")} for row in rows}.values()
        )
        remarks.clear()
    yield Table.of_rows(rows, lambda row: f"{log.label}, sample {rows[row]['id']}").remarking(remarks)


def _logs(
    headers: Sequence[ExportFile], files: Sequence[ExportFile]
) -> Iterator[tuple[_Eval, list[_Sample]]]:
    """An archive has ``header.json`` once its run has ended, and ``_journal/start.json`` from the start."""
    archives = {}
    for header in headers:
        if header.path.name == "header.json":
            archives[header.path.parent] = header
        elif header.path.parent.name == "_journal":
            archives.setdefault(header.path.parent.parent, header)
        else:
            whole = header.json(_Log)
            yield whole.eval, whole.samples or []
    for root, header in archives.items():
        yield (
            header.json(_Log).eval,
            [file.json(_Sample) for file in files if file.path.parent == root / "samples"],
        )


def _row(sample: _Sample) -> dict[str, Any]:
    def text(content: Any) -> Any:
        """Long texts may be stored once, as attachments."""
        found = values.message_text(content)
        is_attached = isinstance(found, str) and found.startswith(_ATTACHMENT)
        return sample.attachments.get(found.removeprefix(_ATTACHMENT), found) if is_attached else found

    message = follow(sample.output, ["choices", "0", "message"])
    given = sample.input
    scores = {name: _number(score.get("value")) for name, score in (sample.scores or {}).items()}
    return {
        "prediction": text(follow(message, ["content"]))
        if message
        else text(sample.output.get("completion")) or None,
        "reference": sample.target or None,
        "context": text(given)
        if isinstance(given, str)
        else [{**each, "content": text(each.get("content"))} for each in given],
        "epoch": sample.epoch,
        "scores": scores,
        "metadata": sample.metadata,
    }


def _number(value: Any) -> Any:
    """Inspect's grades (correct, partial, incorrect, no answer) as it converts them itself."""
    if isinstance(value, str):
        return _GRADES.get(value, value)
    return int(value) if isinstance(value, bool) else value
