"""WordNet's synonyms, read from local database files, or else from a download of nltk's copy.

nltk's own reader takes seconds to start, and refuses Debian's copy, which lacks the file ``lexnames``.
"""

import os
import zipfile
from functools import lru_cache
from pathlib import Path

from mpc_eval.support.downloads import cache_dir, download
from mpc_eval.support.errors import InputError

Folder = Path | zipfile.Path

SYSTEM_FOLDERS = ("/usr/share/wordnet", "/usr/share/wordnet-3.0/dict")
CHECKSUM = "sha256:cbda5ea6eef7f36a97a43d4a75f85e07fccbb4f23657d27b4ccbc93e2646ab59"
_URL = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/wordnet.zip"
# For each part of speech, the suffixes that WordNet's "morphy" removes, and their replacements.
_ENDINGS = {
    "noun": "s> ses>s ves>f xes>x zes>z ches>ch shes>sh men>man ies>y",
    "verb": "s> ies>y es>e es> ed>e ed> ing>e ing>",
    "adj": "er> est> er>e est>e",
    "adv": "",
}


class _PartOfSpeech:
    """One part's three files. A line is parsed only when its word is asked for."""

    def __init__(self, folder: Folder, name: str) -> None:
        self._endings = [rule.split(">") for rule in _ENDINGS[name].split()]
        self._synsets = (folder / f"data.{name}").read_bytes()
        self._index = self._by_first_word(folder / f"index.{name}")
        self._irregular = self._by_first_word(folder / f"{name}.exc")

    @staticmethod
    def _by_first_word(file: Folder) -> dict[str, str]:
        """The licence at the top is indented."""
        lines = file.read_bytes().decode().splitlines()
        return dict(line.split(" ", 1) for line in lines if line[:1].strip())

    def synonyms(self, word: str) -> list[str]:
        if word in self._irregular:
            bases = self._irregular[word].split()
        else:
            bases = [word.removesuffix(old) + new for old, new in self._endings if word.endswith(old)]
        found = []
        for base in (word, *bases):
            if entry := self._index.get(base):
                _, count, *fields = entry.split()
                for offset in fields[-int(count) :]:
                    found += self._members(int(offset))
        return found

    def _members(self, offset: int) -> list[str]:
        """A synset's line has three fields, its size in hexadecimal, and each word with a number."""
        fields = self._synsets[offset : self._synsets.index(b"|", offset)].decode().split(" ", 4)
        size = int(fields[3], 16)
        return [word.partition("(")[0] for word in fields[4].split(" ", 2 * size)[: 2 * size : 2]]


class WordNet:
    def __init__(self, folder: Folder) -> None:
        self._parts = [_PartOfSpeech(folder, name) for name in _ENDINGS]

    def synonyms(self, word: str) -> list[str]:
        """The single words that share a sense with ``word`` or with a base form of it."""
        found = dict.fromkeys(synonym for part in self._parts for synonym in part.synonyms(word))
        return [synonym for synonym in found if "_" not in synonym]


def load_wordnet() -> WordNet:
    return _opened(_installed() or _downloaded())


def _installed() -> Path | None:
    if named := os.environ.get("WNSEARCHDIR"):
        return Path(named)
    import nltk

    places = [
        Path(folder, "corpora", name) for folder in nltk.data.path for name in ("wordnet", "wordnet.zip")
    ]
    return next(filter(os.path.exists, [*places, *map(Path, SYSTEM_FOLDERS)]), None)


def _downloaded() -> Path:
    url = os.environ.get("MPC_EVAL_WORDNET_URL") or _URL
    return download(url, cache_dir() / "downloads" / "wordnet.zip", CHECKSUM)


@lru_cache(maxsize=1)
def _opened(path: Path) -> WordNet:
    try:
        if path.suffix != ".zip":
            return WordNet(path)
        with zipfile.ZipFile(path) as archive:
            return WordNet(zipfile.Path(archive, "wordnet/"))
    except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path}: not WordNet, which METEOR needs ({error}); set WNSEARCHDIR to a folder that has index.noun"
        ) from error
