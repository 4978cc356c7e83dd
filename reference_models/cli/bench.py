"""``bench``, ``export`` and ``prompt``."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mpc_eval import InputError
from mpc_eval.support.commands import assignments, together, write_text
from mpc_eval.support.errors import unknown
from mpc_eval.support.files import refuse_overwrite
from mpc_eval.support.names import listed
from reference_models.benchmark import choices
from reference_models.benchmark.choices import TASKS, Design, Generation, Setting
from reference_models.cli import base
from reference_models.corpora.options import EXISTING_FILE

if TYPE_CHECKING:
    from reference_models.benchmark.backends import Contestant
    from reference_models.benchmark.test_set import Exam
    from reference_models.corpora.conversation import Corpus, Split


def _several(*names: str, kind: Any, default: Sequence[Any], help: str) -> Callable[[Any], Any]:
    """An option that takes ``a,b`` as well as being repeated."""

    def convert(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[Any]:
        return list(dict.fromkeys(kind.convert(value, option, context) for value in listed(given))) or list(
            default
        )

    metavar = "|".join(kind.choices) if isinstance(kind, click.Choice) else "N"
    return click.option(*names, multiple=True, callback=convert, metavar=metavar, help=help)


def _one_of(names: Sequence[str]) -> Any:
    return click.Choice(names, case_sensitive=False)


def _count(name: str, default: int, help: str, least: int = 1) -> Callable[[Any], Any]:
    return click.option(name, type=click.IntRange(least), default=default, show_default=True, help=help)


_exam_options = together(
    click.option(
        "--corpus", "corpus_path", type=EXISTING_FILE, help="From `prepare`. Default: a made-up one."
    ),
    click.option(
        "-o", "--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="A folder."
    ),
    _several("--tasks", kind=_one_of(TASKS), default=[], help="Default: all that the corpus allows."),
    click.option("--examples", type=click.IntRange(1), help="At most so many of each task. Default: all."),
    base.split_option,
    _count("--turns", Design.turns, "Earlier turns in view."),
    _count("--characters", Design.characters, "Earlier turns are cut to this; a longer reply is no example."),
    _several("--seed", "seeds", kind=click.IntRange(0), default=[0], help="Default: 0. Several are runs."),
    _several("--shots", kind=click.IntRange(0), default=[0], help="Solved examples from the train split."),
    _several("--persona", kind=_one_of(choices.PERSONAS), default=["none"], help="Default: none."),
    _count("--tags", Setting.tags, "The most tags of one persona."),
    _several(
        "--structure", kind=_one_of(choices.STRUCTURES), default=["none"], help="Show reply links and acts."
    ),
    _several("--speakers", kind=_one_of(choices.SPEAKERS), default=["named"], help="Default: named."),
    click.option(
        "--prompt",
        "prompts",
        multiple=True,
        callback=assignments,
        metavar="TASK=FILE",
        help="Use this template for a task.",
    ),
    _count(
        "--max-tokens", Generation.max_tokens, "Of a reply. 0 writes none, and scores the gold one.", least=0
    ),
    click.option(
        "--temperature", type=click.FloatRange(0, 100), default=0.0, help="Sample replies. Default: greedy."
    ),
    base.overwrite_option,
)


def _settings(
    shots: list[int], persona: list[str], structure: list[str], speakers: list[str], tags: int
) -> list[Setting]:
    """Every combination. The number of tags names only the systems that show some."""
    return [
        Setting(count, kind, shown, names, Setting.tags if kind in ("none", "name") else tags)
        for count, kind, shown, names in product(shots, persona, structure, speakers)
    ]


def _exam(
    corpus_path: Path | None,
    out: Path,
    tasks: list[str],
    split: "Split",
    examples: int | None,
    turns: int,
    characters: int,
    seeds: list[int],
    prompts: dict[str, str],
    **shown: Any,
) -> "tuple[Exam, list[Setting]]":
    from reference_models.benchmark.demo import demo_corpus
    from reference_models.benchmark.test_set import Exam
    from reference_models.corpora.storage import read_corpus

    templates = {}
    for task, path in prompts.items():
        if task not in TASKS:
            raise unknown("task", task, TASKS)
        templates[task] = Path(path).expanduser()
    refuse_overwrite([out / f"{task}.jsonl" for task in TASKS], [corpus_path])
    if corpus_path is None:
        base.say("No --corpus, so this is a made-up one: its scores show only that the command works.")
    corpus = read_corpus(corpus_path) if corpus_path else demo_corpus()
    exam = Exam(corpus, Design(split, examples, turns, characters), tasks, seeds, templates, base.say)
    return exam, _settings(**shown)


def _named(models: Sequence[str]) -> dict[str, str]:
    """By the name of its folder, each model as it was given."""
    from reference_models.benchmark.runner import folder_name

    named: dict[str, str] = {}
    for given in models:
        name, equals, model = given.partition("=")
        if not equals or Path(given).exists():
            path, model = Path(given), given
            if path.is_dir():
                name = path.resolve().name
            elif path.is_file():
                name = (
                    path.resolve().parent.name
                    if path.suffix == ".safetensors"
                    else path.name.split(".json")[0]
                )
            else:
                name = given.rpartition("/")[2]
        name = folder_name(name)
        taken = {"", "tables", *(other.casefold() for other in named)}
        if name.casefold() in taken or name.startswith("floor-"):
            raise InputError(f"the name {name!r} is taken; give this model another, as in mine={model}")
        named[name] = model
    return named


def _on_disk(model: str, corpus: "Corpus", generation: Generation) -> "Contestant":
    """Our checkpoint, a batch's output, or else a pretrained model, which may have to be downloaded first."""
    from reference_models.benchmark.checkpoints import Trained
    from reference_models.benchmark.local import Local
    from reference_models.benchmark.served import BatchOutput
    from reference_models.checkpoints import MODEL

    path = Path(model).expanduser()
    if path.is_file():
        return Trained(path, corpus, generation) if path.suffix == ".safetensors" else BatchOutput(path)
    if (path / MODEL).exists() and not (path / "config.json").exists():
        return Trained(path, corpus, generation)
    return Local(model, generation)


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@_exam_options
@_count("--batch-size", Generation.batch_size, "Sequences at once; lower it if memory runs out.")
@click.option("--precision", type=_one_of(["fp32", "bf16"]), default="fp32", show_default=True)
@click.option(
    "--url", help="An OpenAI-compatible server that has the models, such as http://localhost:8000/v1."
)
@click.option("--key-variable", metavar="NAME", help="The environment variable that holds the server's key.")
@_count("--concurrency", 8, "Requests at once.")
@base.plugin_option
@click.option("-f", "--format", "form", type=_one_of(["table", "markdown"]), default="table")
def bench(
    models: tuple[str, ...],
    out: Path,
    max_tokens: int,
    temperature: float,
    batch_size: int,
    precision: str,
    url: str | None,
    key_variable: str | None,
    concurrency: int,
    plugins: tuple[Path, ...],
    form: str,
    overwrite: bool,
    **options: Any,
) -> None:
    """Run models at every task that a corpus allows, and print a leaderboard.

    A MODEL is a name on the Hugging Face hub, a folder, a checkpoint from `train`, a name at --url, or the output of
    a batch from `export`. NAME=MODEL names it. Several values, as in --shots 0,2, are several systems.
    """
    base.load_models(plugins)
    from mpc_eval.lm.client import Server
    from reference_models.benchmark import leaderboard, report
    from reference_models.benchmark.runner import Bench
    from reference_models.benchmark.served import Served

    named = _named(models)
    exam, settings = _exam(out=out, **options)
    if url:
        # Answers are saved a batch at a time, and a batch should keep every connection busy.
        batch_size = max(batch_size, 4 * concurrency)
    generation = Generation(max_tokens, temperature, batch_size, precision)
    with ExitStack() as stack:
        contestants: dict[str, Contestant] = {}
        for name, model in named.items():
            if url:
                server = Server(url, model, key_variable=key_variable, concurrency=concurrency)
                contestants[name] = Served(stack.enter_context(server), generation)
            else:
                contestants[name] = _on_disk(model, exam.corpus, generation)
        systems = Bench(exam, out, generation, overwrite, base.say).run(contestants, settings)
    if base.is_first_process():
        standings = list(leaderboard.standings(systems, out))
        write_text(report.render(standings, "markdown"), out / "tables" / "leaderboard.md")
        write_text(report.render(standings, form))
        base.say(f"{out / 'tables'}: each task's table, with all its metrics")


@click.command()
@click.argument("model")
@_exam_options
def export(
    model: str, out: Path, max_tokens: int, temperature: float, overwrite: bool, **options: Any
) -> None:
    """Write each task as gold records, and as a batch of requests to MODEL.

    Give the batch's output to `bench` in place of a model, with the same options.
    """
    base.load_models()
    from reference_models.benchmark.export import export as write

    exam, settings = _exam(out=out, **options)
    if len(settings) > 1 or len(exam.seeds) > 1:
        raise InputError("export writes one setting with one seed; export each into a folder of its own")
    if not max_tokens:
        raise InputError("--max-tokens 0 would ask for empty replies; leave it out")
    for path, lines in write(exam, settings[0], model, Generation(max_tokens, temperature), out, overwrite):
        base.say(f"{path}: {lines:,} lines")


@click.command()
@click.argument("task", type=_one_of(TASKS))
def prompt(task: str) -> None:
    """Print the template of a task's prompt, to change and pass as --prompt TASK=FILE."""
    click.echo(choices.shipped_template(task).read_bytes(), nl=False)
