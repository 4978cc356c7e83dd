"""The tables of a recipe, as ``mpc-eval compare --ttest`` gives them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mpc_eval
from mpc_eval.support.files import atomic_write
from reference_models.corpora.conversation import Split
from reference_models.recipe import Recipe, System, Table


def _split_mark(split: Split) -> str:
    return "" if split == "test" else f".{split}"


def predictions_path(out: Path, system: System, decoding: str, split: Split) -> Path:
    return out / system.folder_name / f"predictions{decoding and f'-{decoding}'}{_split_mark(split)}.jsonl"


def _groups(recipe: Recipe, table: Table) -> dict[str, list[System]]:
    """The table's systems for each seed, and then each system beside its own other seeds."""
    names = table.systems or tuple(dict.fromkeys(system.name for system in recipe.systems))
    members = [
        s for name in names for s in recipe.systems if s.name == name and table.decoding in s.decodings
    ]
    groups: dict[str, list[System]] = {}
    for system in members:
        groups.setdefault(system.suffix, []).append(system)
    if repeated := {system.name for system in members if system.suffix}:
        groups = {suffix: group for suffix, group in groups.items() if len(group) > 1}
        groups["-seeds"] = [system for system in members if system.name in repeated]
    return groups


def _options(table: Table, vectors: str | None) -> dict[str, Any]:
    return {"metrics": table.metrics or None, "profile": table.profile, "vectors": vectors}


def check_scoring(recipe: Recipe, vectors: str | None, with_tables: bool) -> None:
    """Score one made-up row, so that a wrong metric, profile or vectors file shows before training does."""
    texts = ["prediction", "reference", "persona", "context"]
    labels = [prefix + name for prefix in ("", "predicted_") for name in ("act", "speaker", "addressee")]
    row: dict[str, Any] = dict.fromkeys(texts + labels, "good tea")
    row |= {"nll": 1.0, "n_tokens": 2, "n_correct": 1, "personas": {"good tea": "tea", "another": "cake"}}
    for training in {system.training for system in recipe.systems if system.training.dev_metrics}:
        needed = training.select if training.selects_by_metric else training.dev_metrics
        mpc_eval.score({"training.dev_metrics, which get no vectors": [row]}, metrics=needed)
    for table in recipe.tables.values() if with_tables else ():
        mpc_eval.score([row], **_options(table, vectors))


def write_tables(
    recipe: Recipe, out: Path, split: Split, vectors: str | None
) -> Iterator[tuple[str, mpc_eval.Result]]:
    """Save each table as JSON and Markdown, and yield its title and result."""
    for name, table in recipe.tables.items():
        options: dict[str, Any] = _options(table, vectors) | {"by": table.by}
        for suffix, systems in _groups(recipe, table).items():
            files = {s.folder_name: predictions_path(out, s, table.decoding, split) for s in systems}
            if len(files) > 1 and suffix != "-seeds":
                result = mpc_eval.compare(files, tests=["ttest"], all_pairs=table.all_pairs, **options)
            else:
                result = mpc_eval.score(files, **options)
            for extension, form in [("json", "json"), ("md", "markdown")]:
                path = out / "tables" / f"{name}{suffix}{_split_mark(split)}.{extension}"
                with atomic_write(path) as stream:
                    stream.write(mpc_eval.render(result, form).encode())
            yield (table.title or name) + (suffix and f" ({suffix[1:]})"), result
