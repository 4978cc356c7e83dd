"""From a recipe and a corpus to trained systems and their predictions, skipping what is finished."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from reference_models.checkpoints import MODEL, read_header
from reference_models.corpora.conversation import Corpus, Split
from reference_models.corpora.storage import fingerprint
from reference_models.prediction import write_predictions
from reference_models.recipe import Recipe
from reference_models.tables import predictions_path
from reference_models.training import LOG, check_folder, train


def run_systems(
    recipe: Recipe,
    corpus: Corpus,
    out: Path,
    split: Split | None,
    overwrite: bool,
    say: Callable[[str], None],
) -> None:
    """Train each system and, given a split, predict it in each of the system's decodings."""
    if not overwrite:
        # Check all folders first, so that a conflict in the last one is not reported hours later.
        corpus_fingerprint = fingerprint(corpus)
        for system in recipe.systems:
            check_folder(system, corpus_fingerprint, out / system.folder_name)
    for system in recipe.systems:
        folder = out / system.folder_name
        say(
            f"{folder}: {_outcome(folder) if train(system, corpus, folder, overwrite) else 'already trained'}"
        )
        if split is None:
            continue
        for name, decoding in system.decodings.items():
            path = predictions_path(out, system, name, split)
            written = write_predictions(folder, corpus, split, decoding, path, overwrite)
            say(f"{path}: {'written' if written else 'already written'}")


def _outcome(folder: Path) -> str:
    if not (kept := read_header(folder / MODEL).progress.update):
        return "trained"
    last = msgspec.json.decode((folder / LOG).read_bytes().splitlines()[-1])
    lacking = [name for name, value in last["dev"].items() if value is None]
    note = f"; {', '.join(lacking)} could not be computed on its dev replies" if lacking else ""
    return f"trained for {last['update']:,} updates, and kept the weights of update {kept:,}{note}"
