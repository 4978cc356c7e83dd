"""Tiny untrained models with a vocabulary of whole words, for trying the commands without a download."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoConfig, PreTrainedTokenizerFast

from mpc_eval.support.errors import unknown

PREFIX = "scratch:"

_SPECIAL = ["<pad>", "</s>", "<unk>", "<s>"]
_WORDS, _WIDTH, _LAYERS, _HEADS = 8000, 64, 2, 4
_SHAPES: dict[str, dict[str, int]] = {
    "t5": {
        "d_model": _WIDTH,
        "d_kv": _WIDTH // _HEADS,
        "d_ff": 2 * _WIDTH,
        "num_layers": _LAYERS,
        "num_heads": _HEADS,
    },
    "bart": {"d_model": _WIDTH}
    | {
        f"{side}_{key}": value
        for side in ("encoder", "decoder")
        for key, value in {"layers": _LAYERS, "attention_heads": _HEADS, "ffn_dim": 2 * _WIDTH}.items()
    },
    "bert": {
        "hidden_size": _WIDTH,
        "intermediate_size": 2 * _WIDTH,
        "num_hidden_layers": _LAYERS,
        "num_attention_heads": _HEADS,
    },
}


def blueprint(architecture: str, texts: Iterable[str], **changes: Any) -> tuple[Any, Any]:
    """A transformers config, and a tokeniser that knows the commonest words of ``texts``."""
    if architecture not in _SHAPES:
        raise unknown("architecture to train from scratch", architecture, _SHAPES)
    counts = Counter(word for text in texts for word in text.split() if word not in _SPECIAL)
    words = [*_SPECIAL, *(word for word, _ in counts.most_common(_WORDS))]
    backend = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    backend.post_processor = processors.TemplateProcessing(
        "$A </s>" if architecture == "t5" else "<s> $A </s>", special_tokens=[("</s>", 1), ("<s>", 3)]
    )
    names = dict(zip(["pad_token", "eos_token", "unk_token", "bos_token"], _SPECIAL, strict=True))
    config = AutoConfig.for_model(
        architecture,
        vocab_size=len(words),
        pad_token_id=0,
        eos_token_id=1,
        decoder_start_token_id=0 if architecture == "t5" else 1,
        **_SHAPES[architecture],
        **changes,
    )
    return config, PreTrainedTokenizerFast(tokenizer_object=backend, **names)
