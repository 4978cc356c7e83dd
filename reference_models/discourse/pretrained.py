"""Models of transformers that are loaded by name once, and later rebuilt from a checkpoint alone."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mpc_eval import InputError
from mpc_eval.lm import hub, loading
from reference_models.corpora.conversation import Corpus
from reference_models.discourse import scratch

# Each architecture has its own names for its rates of dropout.
_DROPOUTS = (
    "dropout",
    "dropout_rate",
    "activation_dropout",
    "attention_dropout",
    "attention_probs_dropout_prob",
    "hidden_dropout_prob",
    "attn_pdrop",
    "embd_pdrop",
    "resid_pdrop",
)


class Words:
    """A fast tokeniser that never turns text into a control token."""

    def __init__(self, description: Mapping[str, Any]) -> None:
        self.description = dict(description)
        self._tokenizer = Tokenizer.from_str(description["tokenizer"])
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True
        added = self._tokenizer.get_added_tokens_decoder()
        self.special: set[int] = {index for index, token in added.items() if token.special}
        self.size: int = max(self._tokenizer.get_vocab().values()) + 1
        self.begin: list[int] = description["begin"]
        self.separator: int = description["separator"]
        self.pad: int = description["pad"]

    def encode(self, texts: Iterable[str]) -> list[list[int]]:
        lines = [" ".join(text.split()) for text in texts]
        unknown = self.description["unknown"]
        return [
            [unknown if index in self.special else index for index in encoding.ids]
            for encoding in self._tokenizer.encode_batch_fast(lines, add_special_tokens=False)
        ]

    def decode(self, rows: list[list[int]]) -> list[str]:
        return [text.strip() for text in self._tokenizer.decode_batch(rows, skip_special_tokens=True)]

    def padded(self, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """Ids and the mask of real tokens, both (rows, longest)."""
        ids = pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=self.pad)
        return ids, torch.arange(ids.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]


def fetch(auto: Any, name: str, corpus: Corpus, dropout: float | None, **changes: Any) -> tuple[Any, Words]:
    """A model and its tokeniser from a hub name or a folder. ``changes`` to its config give it a new output layer."""
    if name.startswith(scratch.PREFIX):
        texts = (target.turn.text for target in corpus.turns("train"))
        config, tokenizer = scratch.blueprint(name.removeprefix(scratch.PREFIX), texts, **changes)
        set_dropout(config, dropout)
        network = auto.from_config(config)
    else:
        files = hub.resolve(name)
        config, tokenizer = loading.load_config(files), loading.load_tokenizer(files)
        config.update(changes)
        set_dropout(config, dropout)
        network = loading.read_model(files, auto.__name__, new_head=bool(changes), config=config)
    first = tokenizer("").input_ids
    description = {
        "tokenizer": tokenizer.backend_tokenizer.to_str(),
        "begin": first[:-1],
        "separator": first[-1],
        "pad": tokenizer.pad_token_id,
        "unknown": tokenizer.unk_token_id,
    }
    return network, Words(description)


def is_encoder_decoder(name: str) -> bool:
    if name.startswith(scratch.PREFIX):
        return name != scratch.CAUSAL
    return bool(loading.load_config(hub.resolve(name)).is_encoder_decoder)


def set_dropout(config: Any, rate: float | None) -> None:
    if rate is not None:
        config.update({key: rate for key in _DROPOUTS if hasattr(config, key)})


def describe_config(config: Any) -> dict[str, Any]:
    values = json.loads(config.to_json_string(use_diff=False))
    # The name may be a private folder, and an attention kernel may name code on a hub.
    return {key: value for key, value in values.items() if not key.startswith("_")}


def from_config(auto: Any, values: Mapping[str, Any]) -> Any:
    config = transformers.AutoConfig.for_model(**values)
    return auto.from_config(config, trust_remote_code=False, attn_implementation=None)


def describe(network: Any, words: Words) -> dict[str, Any]:
    return {"config": describe_config(network.config), "words": words.description}


def rebuild(auto: Any, assets: Mapping[str, Any]) -> tuple[Any, Words]:
    return from_config(auto, assets["config"]), Words(assets["words"])


def check_positions(network: Any, tokens: int) -> None:
    limit = getattr(network.config, "max_position_embeddings", None)
    if limit and tokens > limit:
        raise InputError(
            f"this pretrained model reads at most {limit} tokens, and {tokens} are needed; "
            "lower the settings whose names end in _tokens"
        )
