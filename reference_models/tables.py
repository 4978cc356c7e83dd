"""The tables of a recipe, as ``mpc-eval compare --ttest`` gives them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mpc_eval
from mpc_eval.support.commands import write_text
from reference_models.corpora.conversation import Split
from reference_models.recipe import Recipe, System, Table


def _split_mark(split: Split) -> str:
    return "" if split == "test" else f".{split}"


def predictions_path(out: Path, system: System, decoding: str, split: Split) -> Path:
    return out / system.folder_name / f"predictions{decoding and f'-{decoding}'}{_split_mark(split)}.jsonl"


def _files(recipe: Recipe, table: Table, out: Path, split: Split) -> dict[str, list[Path]]:
    """The prediction files of each of the table's systems, one for each seed."""
    files: dict[str, list[Path]] = {}
    for name in table.systems or dict.fromkeys(system.name for system in recipe.systems):
        for system in recipe.systems:
            if system.name == name and table.decoding in system.decodings:
                files.setdefault(name, []).append(predictions_path(out, system, table.decoding, split))
    return files


def _options(table: Table, vectors: str | None) -> dict[str, Any]:
    return {"metrics": table.metrics or None, "profile": table.profile, "vectors": vectors}


def check_scoring(recipe: Recipe, vectors: str | None, with_tables: bool) -> None:
    """Score one synthetic row, so that a wrong metric, profile or vectors file is reported before training."""
    texts = ["prediction", "reference", "persona", "context"]
    labels = [prefix + name for prefix in ("", "predicted_") for name in ("act", "speaker", "addressee")]
    row: dict[str, Any] = dict.fromkeys(texts + labels, "good tea")
    row |= {
        "nll": 1.0,
        "n_tokens": 2,
        "n_correct": 1,
        "n_bytes": 8,
        "personas": {"good tea": "tea", "another": "cake"},
    }
    for training in {system.training for system in recipe.systems if system.training.dev_metrics}:
        needed = training.select if training.selects_by_metric else training.dev_metrics
        mpc_eval.score({"training.dev_metrics, which get no vectors": [row]}, metrics=needed)
    for table in recipe.tables.values() if with_tables else ():
        mpc_eval.score([row], **_options(table, vectors))


def write_tables(
    recipe: Recipe, out: Path, split: Split, vectors: str | None
) -> Iterator[tuple[str, mpc_eval.Result]]:
    """Save each table as JSON and Markdown, and yield its title and result. A system's seeds are its runs."""
    for name, table in recipe.tables.items():
        files = _files(recipe, table, out, split)
        if not files:
            continue
        several_seeds = any(len(paths) > 1 for paths in files.values())
        options: dict[str, Any] = _options(table, vectors) | {"by": table.by, "runs": several_seeds}
        if len(files) > 1:
            result = mpc_eval.compare(files, tests=["ttest"], all_pairs=table.all_pairs, **options)
        else:
            result = mpc_eval.score(files, **options)
        save_table(result, out / "tables" / f"{name}{_split_mark(split)}")
        yield table.title or name, result


def save_table(result: mpc_eval.Result, stem: Path) -> None:
    for extension, form in [("json", "json"), ("md", "markdown")]:
        write_text(mpc_eval.render(result, form), stem.with_name(f"{stem.name}.{extension}"))
