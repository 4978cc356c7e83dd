"""A transformer's input embedding table as word vectors, read without torch."""

import hashlib
import json
import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import ml_dtypes  # noqa: F401 (teaches numpy the bfloat16 that many checkpoints use)
import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from mpc_eval.support.arrays import Bools, Floats, offsets_of
from mpc_eval.support.downloads import certificate_hint
from mpc_eval.support.errors import InputError

_TABLE = re.compile(r"(^|\.)(word_embeddings|wte|shared|embed_tokens|tok_embeddings|embed_in)\.weight$")


class HubVectors:
    """A word is the mean of its pieces, and unknown if any piece is."""

    def __init__(self, model: str) -> None:
        """``model`` is a name on the Hugging Face hub, or a folder."""
        try:
            settings = _fetch(model, "tokenizer.json").read_bytes()
            self._tokenizer = Tokenizer.from_str(settings.decode())
            self._matrix = _embedding_table(model)
        except Exception as error:  # the three libraries share no base class for their errors
            reason = str(error).strip().partition("\n")[0]
            if hint := certificate_hint(error):
                reason = f"the server's certificate is not trusted. {hint}"
            raise InputError(
                f"hf:{model}: cannot load its tokenizer.json and safetensors weights: {reason}"
            ) from error
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._special = {
            i for i, token in self._tokenizer.get_added_tokens_decoder().items() if token.special
        }
        # A piece that is only a space carries no meaning, and would make unrelated words similar.
        self._spaces = {self._tokenizer.token_to_id(space) for space in "▁Ġ"} - {None}
        self.dimensions: int = self._matrix.shape[1]
        variant = b"no space pieces" if self._spaces else b""
        self.fingerprint = hashlib.sha256(self._matrix.tobytes() + settings + variant).hexdigest()[:8]

    def _pieces(self, words: Sequence[str]) -> list[list[int]]:
        """Each word as it is spelt after another. Some tokenisers need a space for that, and others add their own."""
        texts = ["a", *(f"a {word.encode(errors='replace').decode()}" for word in words)]
        first, *encodings = self._tokenizer.encode_batch(texts, add_special_tokens=False)
        return [
            [piece for piece in each.ids[len(first.ids) :] if piece not in self._spaces] for each in encodings
        ]

    def lookup(self, words: Sequence[str]) -> tuple[Floats, Bools]:
        pieces = self._pieces(words)
        known = np.array([bool(ids) and self._special.isdisjoint(ids) for ids in pieces], bool)
        kept = [ids for ids, keep in zip(pieces, known, strict=True) if keep]
        offsets = offsets_of(list(map(len, kept)))
        matrix = np.zeros((len(words), self.dimensions), np.float32)
        if kept:
            rows = self._matrix[list(chain.from_iterable(kept))].astype(np.float32)
            matrix[known] = np.add.reduceat(rows, offsets[:-1]) / np.diff(offsets)[:, None]
        return matrix, known


def _embedding_table(model: str) -> Floats:
    try:
        weights = _fetch(model, "model.safetensors")
    except FileNotFoundError:
        files = json.loads(_fetch(model, "model.safetensors.index.json").read_bytes())["weight_map"]
        weights = _fetch(model, Path(files[_table_name(list(files))]).name)
    with safe_open(weights, framework="numpy") as tensors:  # type: ignore[no-untyped-call,unused-ignore]
        return np.asarray(tensors.get_tensor(_table_name(tensors.keys())))


def _table_name(names: list[str]) -> str:
    tables = sorted(filter(_TABLE.search, names), key=len)
    if not tables:
        raise ValueError("no tensor is an input embedding table")
    return tables[0]


def _fetch(model: str, name: str) -> Path:
    """A file that was downloaded before is used without asking the network."""
    if Path(model).is_dir():
        return Path(model, name).resolve(strict=True)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    cached = try_to_load_from_cache(model, name)
    if cached is not None and not isinstance(cached, str):  # the cache knows that there is no such file
        raise FileNotFoundError(f"it has no {name}")
    try:
        return Path(cached or str(hf_hub_download(model, name)))
    except EntryNotFoundError as error:
        raise FileNotFoundError(str(error)) from error
