"""Writing tasks as files: as a batch of requests with their gold records, or as training data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from mpc_eval import InputError
from mpc_eval.lm.base import Prompt
from mpc_eval.lm.batch import request_files
from mpc_eval.support.files import atomic_write, refuse_overwrite
from reference_models.benchmark.backends.base import applied, generation_config, text_style
from reference_models.benchmark.backends.text import request_id
from reference_models.benchmark.context import renamed
from reference_models.benchmark.items import Question, Style
from reference_models.benchmark.options import SuiteOptions
from reference_models.benchmark.prompts import Prompter
from reference_models.benchmark.suite import Suite
from reference_models.benchmark.tasks.base import Task
from reference_models.rows import Row

_NAMED_FIELDS = {"speaker", "addressee", "reference", "turn_text", "text"}


def export(model: str | None, options: SuiteOptions, out: Path, say: Callable[[str], None]) -> None:
    """Write a batch of requests to ``model`` for each task, or training data if ``model`` is None."""
    if len(options.settings) > 1 or len(options.seeds) > 1:
        raise InputError("export writes one setting with one seed; export each into its own folder")
    if model and not options.max_tokens:
        raise InputError("--max-tokens 0 would ask for empty replies; remove it")
    suite = Suite(options if model else replace(options, split=options.split or "train"))
    style = text_style(options)
    tasks = suite.tasks([style])
    files: dict[str, bytes] = {}
    for task in tasks:
        prompter = suite.prompter(task, applied(options.settings[0], style), style)
        if problem := _problem(task, style, model):
            if options.task_names:
                raise InputError(f"{task.name} cannot be exported: {problem}")
        elif model:
            files |= _batch_files(prompter, model, options)
        else:
            files[f"{task.name}.{task.design.split}.jsonl"] = _lines(list(_chats(prompter)))
    for note in suite.notes:
        say(note)
    _write(files, out, options, say)


def _problem(task: Task, style: Style, model: str | None) -> str | None:
    if style is Style.TURNS and not task.conversational:
        return "its answer is not a turn of the conversation, so it needs --messages transcript"
    if model and task.multi_turn:
        return "each of its prompts depends on the model's earlier answers. Use `bench --url`"
    return None


def _write(files: dict[str, bytes], out: Path, options: SuiteOptions, say: Callable[[str], None]) -> None:
    refuse_overwrite([out / name for name in files], [options.corpus])
    # Request files of an earlier, larger export would otherwise be sent together with the new ones.
    tasks = {name.partition(".")[0] for name in files if name.endswith(".requests.jsonl")}
    stale = [
        path for task in tasks for path in out.glob(f"{task}.*.requests.jsonl") if path.name not in files
    ]
    changed = [
        out / name
        for name, content in files.items()
        if (out / name).is_file() and (out / name).read_bytes() != content
    ]
    if (stale or changed) and not options.overwrite:
        raise InputError(
            f"{[*changed, *stale][0]}: exists, with other content; choose another folder or pass --overwrite"
        )
    for path in stale:
        path.unlink()
    for name, content in files.items():
        with atomic_write(out / name) as stream:
            stream.write(content)
        lines = content.count(b"\n")
        say(f"{out / name}: {lines:,} lines")


def _lines(rows: Sequence[Row]) -> bytes:
    return msgspec.json.Encoder().encode_lines(rows)


def _chats(prompter: Prompter) -> Iterator[Row]:
    """Each prompt with its correct answer. A task of several turns is followed along the real turns."""
    task = prompter.task
    for first in prompter.questions:
        question: Question | None = first
        while question:
            yield {
                "messages": [*question.messages, {"role": "assistant", "content": task.solution(question)}]
            }
            item = task.next_item(question.item, {"prediction": question.item.target.turn.text})
            question = prompter.question(item) if item else None


def _batch_files(prompter: Prompter, model: str, options: SuiteOptions) -> dict[str, bytes]:
    task = prompter.task
    config = generation_config(task, options)
    prompts = [Prompt(each.messages, request_id(task, each, config)) for each in prompter.questions]
    records = [
        _record(task, each) | {"id": p.id} for each, p in zip(prompter.questions, prompts, strict=True)
    ]
    files = {f"{task.name}.jsonl": _lines(records)}
    for number, content in enumerate(request_files(prompts, model, config), 1):
        files[f"{task.name}{f'.{number}' if number > 1 else ''}.requests.jsonl"] = content
    return files


def _record(task: Task, question: Question) -> Row:
    """The gold fields with the names and words of the prompt, since the model's answers will use those."""
    row = task.record(question.item)
    for part in [row, *row["context"]] if question.names else ():
        for field in _NAMED_FIELDS & set(part):
            if isinstance(part[field], str):
                part[field] = renamed(part[field], question.names)
    return row | task.exported(question)
