"""Stock transformers models: fetched by name once, then rebuilt from a checkpoint alone."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mpc_eval import InputError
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
)


class Words:
    """A fast tokeniser under which no text can turn into a control token."""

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
    """A model and its tokeniser from a hub name or a folder. Pickled weights and remote code are refused."""
    transformers.logging.disable_progress_bar()
    try:
        if untrained := name.startswith(scratch.PREFIX):
            texts = (target.turn.text for target in corpus.turns("train"))
            config, tokenizer = scratch.blueprint(name.removeprefix(scratch.PREFIX), texts, **changes)
        else:
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False, **changes)
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if dropout is not None:
            config.update({key: dropout for key in _DROPOUTS if hasattr(config, key)})
        if untrained:
            network = auto.from_config(config)
        else:
            network = auto.from_pretrained(
                name, config=config, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
            )
    except (OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"model.pretrained: cannot load {name!r}: {reason}") from error
    first = tokenizer("").input_ids
    description = {
        "tokenizer": tokenizer.backend_tokenizer.to_str(),
        "begin": first[:-1],
        "separator": first[-1],
        "pad": tokenizer.pad_token_id,
        "unknown": tokenizer.unk_token_id,
    }
    return network, Words(description)


def describe(network: Any, words: Words) -> dict[str, Any]:
    config = json.loads(network.config.to_json_string(use_diff=False))
    # The name may be a private folder, and an attention kernel may name code on a hub.
    return {"config": {k: v for k, v in config.items() if not k.startswith("_")}, "words": words.description}


def rebuild(auto: Any, assets: Mapping[str, Any]) -> tuple[Any, Words]:
    config = transformers.AutoConfig.for_model(**assets["config"])
    return auto.from_config(config, trust_remote_code=False, attn_implementation=None), Words(assets["words"])


def check_positions(network: Any, tokens: int) -> None:
    limit = getattr(network.config, "max_position_embeddings", None)
    if limit and tokens > limit:
        raise InputError(f"this pretrained model reads at most {limit} tokens, and {tokens} are asked for")
