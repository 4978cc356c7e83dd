"""Loading the word vectors that ``--vectors`` specifies."""

import os
from functools import lru_cache
from pathlib import Path

from mpc_eval.options import WordVectors
from mpc_eval.support.downloads import cache_dir, download
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import PathLike

# With the MD5 checksums of gensim-data's list.json.
GENSIM_DATA = {
    "glove-wiki-gigaword-50": "c289bc5d7f2f02c6dc9f2f9b67641813",
    "glove-wiki-gigaword-100": "40ec481866001177b8cd4cb0df92924f",
    "glove-wiki-gigaword-200": "59652db361b7a87ee73834a6c391dfc1",
    "glove-wiki-gigaword-300": "29e9329ac2241937d55b852e8284e89b",
    "glove-twitter-25": "50db0211d7e7a2dcd362c6b774762793",
    "glove-twitter-50": "c168f18641f8c8a00fe30984c4799b2b",
    "glove-twitter-100": "b04f7bed38756d64cf55b58ce7e97b15",
    "glove-twitter-200": "e52e8392d1860b95d5308a525817d8f9",
    "word2vec-google-news-300": "a5e5354d40acb95f9ec66d5977d140ef",
    "fasttext-wiki-news-subwords-300": "de2bb3a20c46ce65c9c131e1ad9a77af",
    "conceptnet-numberbatch-17-06-300": "fd642d457adcd0ea94da0cd21b150847",
}
_RELEASES = "https://github.com/RaRe-Technologies/gensim-data/releases/download"


def load_vectors(spec: PathLike) -> WordVectors:
    """Load word vectors for the embedding metrics.

    Args:
        spec: A file of vectors, a gensim-data name (``glove`` is GloVe 6B with 300 dimensions) or ``hf:MODEL``.
            A name is downloaded on first use. A file is converted once to a memory-mapped cache.

    Returns:
        An object with ``dimensions`` and ``lookup(words)``, which the option ``vectors=`` accepts.

    Example:
        >>> _ = pathlib.Path("vectors.txt").write_text("tea 1.0 0.0\\ncake 0.5 0.5\\n")
        >>> mpc_eval.load_vectors("vectors.txt").dimensions
        2
    """
    name = os.fspath(spec)
    if name.startswith("hf:"):
        return _hub_vectors(name.removeprefix("hf:"))
    from mpc_eval.vectors.cache import FileVectors

    if Path(name).is_file():
        return FileVectors(Path(name))
    name = "glove-wiki-gigaword-300" if name == "glove" else name
    if name == "word2vec-ruscorpora-300":
        raise InputError(
            f"{name}: its keys are lemmas with a part of speech, which no word of a reply matches; "
            "use a file of word forms, such as fastText's cc.ru.300.vec.gz"
        )
    if name not in GENSIM_DATA:
        raise InputError(f"{name}: no such vectors file. Names are glove, hf:MODEL, {', '.join(GENSIM_DATA)}")
    # gensim's own downloader would also fetch a Python file and run it; we fetch only the data.
    held = Path(os.environ.get("GENSIM_DATA_DIR") or Path.home() / "gensim-data", name, f"{name}.gz")
    url = f"{os.environ.get('MPC_EVAL_VECTORS_URL') or _RELEASES}/{name}/{name}.gz"
    if held.is_file():
        return FileVectors(held)
    path = download(url, cache_dir() / "downloads" / f"{name}.gz", f"md5:{GENSIM_DATA[name]}")
    try:
        return FileVectors(path)
    except InputError as error:
        raise InputError(f"{error}. Delete that file to download it again") from error


@lru_cache(maxsize=1)
def _hub_vectors(model: str) -> WordVectors:
    from mpc_eval.vectors.hub import HubVectors

    return HubVectors(model)
