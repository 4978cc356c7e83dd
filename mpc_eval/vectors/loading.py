"""What ``--vectors`` names."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from mpc_eval.support.arrays import Bools, Floats
from mpc_eval.support.downloads import cache_dir, download
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import PathLike

GENSIM_DATA = (
    *(f"glove-wiki-gigaword-{dimensions}" for dimensions in (50, 100, 200, 300)),
    *(f"glove-twitter-{dimensions}" for dimensions in (25, 50, 100, 200)),
    "word2vec-google-news-300",
    "word2vec-ruscorpora-300",
    "fasttext-wiki-news-subwords-300",
    "conceptnet-numberbatch-17-06-300",
)
_RELEASES = "https://github.com/RaRe-Technologies/gensim-data/releases/download"


class Vectors(Protocol):
    dimensions: int
    fingerprint: str
    """Follows the content, not the file's name or format."""

    def lookup(self, words: Sequence[str]) -> tuple[Floats, Bools]:
        """A float32 row for each word, zero where it is unknown, and which words are known."""


def load_vectors(spec: PathLike) -> Vectors:
    """Load a vectors file, a gensim-data name (``glove`` is GloVe 6B, 300-d) or ``hf:MODEL``.

    Names are downloaded on first use. A file is converted once to a memory-mapped cache.
    """
    name = os.fspath(spec)
    if name.startswith("hf:"):
        return _hub_vectors(name.removeprefix("hf:"))
    from mpc_eval.vectors.cache import FileVectors

    if Path(name).is_file():
        return FileVectors(Path(name))
    name = "glove-wiki-gigaword-300" if name == "glove" else name
    if name not in GENSIM_DATA:
        raise InputError(f"{name}: no such vectors file. Names are glove, hf:MODEL, {', '.join(GENSIM_DATA)}")
    # gensim's own downloader would also fetch a Python file and run it; we take the data alone.
    held = Path(os.environ.get("GENSIM_DATA_DIR") or Path.home() / "gensim-data", name, f"{name}.gz")
    url = f"{os.environ.get('MPC_EVAL_VECTORS_URL') or _RELEASES}/{name}/{name}.gz"
    if held.is_file():
        return FileVectors(held)
    path = download(url, cache_dir() / "downloads" / f"{name}.gz")
    try:
        return FileVectors(path)
    except InputError as error:
        raise InputError(f"{error}. Delete that file to download it again") from error


@lru_cache(maxsize=1)
def _hub_vectors(model: str) -> Vectors:
    from mpc_eval.vectors.hub import HubVectors

    return HubVectors(model)
