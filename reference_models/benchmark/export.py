"""A task as two files, for those who generate elsewhere: its gold records, and its requests as an OpenAI batch."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from mpc_eval import InputError
from mpc_eval.support.files import atomic_write
from reference_models.benchmark.choices import Generation, Setting
from reference_models.benchmark.context import renamed
from reference_models.benchmark.prompts import Question
from reference_models.benchmark.served import parameters, request_id
from reference_models.benchmark.tasks import gold_record
from reference_models.benchmark.test_set import Exam
from reference_models.predictor import Row


def export(
    exam: Exam, setting: Setting, model: str, generation: Generation, out: Path, overwrite: bool
) -> Iterator[tuple[Path, int]]:
    """Write each task's files, and yield each path with its number of lines."""
    exam.check([setting])
    (seed,) = exam.seeds
    files = {}
    for task in exam.tasks:
        questions = exam.questions(task, seed, setting, listed=True)
        body = {"model": model, "seed": seed, **parameters(task, generation)}
        files[out / f"{task}.jsonl"] = _lines([_record(exam, question) for question in questions])
        files[out / f"{task}.requests.jsonl"] = _lines([_request(question, body) for question in questions])
    for path, content in files.items():
        if not overwrite and path.is_file() and path.read_bytes() != content:
            raise InputError(f"{path}: exists, with other content; choose another folder or pass --overwrite")
    for path, content in files.items():
        with atomic_write(path) as stream:
            stream.write(content)
        yield path, content.count(b"\n")


def _lines(rows: Sequence[Row]) -> bytes:
    return msgspec.json.Encoder().encode_lines(rows)


def _request(question: Question, body: Row) -> Row:
    return {
        "custom_id": request_id(question),
        "method": "POST",
        "url": "/v1/chat/completions",
        "body": body | {"messages": question.messages},
    }


def _record(exam: Exam, question: Question) -> Row:
    """In the prompt's own names and words, since the answers that it is held against will be in those."""
    item = question.item
    row = gold_record(item, exam.corpus, exam.design) | {"id": request_id(question)}
    for part in [row, *row["context"]]:
        for field in {"speaker", "addressee", "reference", "turn_text", "text"} & set(part):
            part[field] = renamed(part[field], question.names)
    if item.task != "reply":
        row["options"] = question.options
    if item.task == "act":
        row["act"] = question.options[item.gold]
    return row
