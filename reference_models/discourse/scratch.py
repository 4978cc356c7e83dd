"""Tiny untrained models, for trying the commands without a download."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, PreTrainedTokenizerFast

from mpc_eval.support.errors import unknown
from reference_models.corpora.conversation import Corpus
from reference_models.corpora.tropes import tag_words

PREFIX = "scratch:"
CAUSAL = f"{PREFIX}llama"

_SPECIAL = ["<pad>", "</s>", "<unk>", "<s>"]
_ROLES = dict(zip(["pad_token", "eos_token", "unk_token", "bos_token"], _SPECIAL, strict=True))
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
_CHAT_TEMPLATE = (
    "{% for message in messages %}<s>{{ message.role }}\n{{ message.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)


def blueprint(architecture: str, texts: Iterable[str], **changes: Any) -> tuple[Any, Any]:
    """A transformers config, and a tokeniser that knows the most frequent words of ``texts``."""
    if architecture not in _SHAPES:
        raise unknown(
            "architecture to train from scratch", architecture, [*_SHAPES, CAUSAL.removeprefix(PREFIX)]
        )
    counts = Counter(word for text in texts for word in text.split() if word not in _SPECIAL)
    words = [*_SPECIAL, *(word for word, _ in counts.most_common(_WORDS))]
    backend = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    backend.post_processor = processors.TemplateProcessing(
        "$A </s>" if architecture == "t5" else "<s> $A </s>", special_tokens=[("</s>", 1), ("<s>", 3)]
    )
    config = AutoConfig.for_model(
        architecture,
        vocab_size=len(words),
        pad_token_id=0,
        eos_token_id=1,
        decoder_start_token_id=0 if architecture == "t5" else 1,
        **_SHAPES[architecture],
        **changes,
    )
    return config, PreTrainedTokenizerFast(tokenizer_object=backend, **_ROLES)


def causal_blueprint(corpus: Corpus) -> tuple[Any, Any]:
    """A Llama config, and a byte-level BPE tokeniser that is trained on the corpus's training split."""
    turns = [target.turn for target in corpus.turns("train")]
    tags = {
        tag for conversation in corpus.split("train") for own in conversation.personas.values() for tag in own
    }
    texts = [*(turn.text for turn in turns), *corpus.acts(), *map(tag_words, sorted(tags))]
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    trainer = trainers.BpeTrainer(
        vocab_size=_WORDS,
        special_tokens=_SPECIAL,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    # A text starts a reply, and follows a space in a prompt.
    backend.train_from_iterator((f"{text} {text}" for text in texts), trainer)
    config = AutoConfig.for_model(
        "llama",
        vocab_size=backend.get_vocab_size(),
        hidden_size=_WIDTH,
        intermediate_size=2 * _WIDTH,
        num_hidden_layers=_LAYERS,
        num_attention_heads=_HEADS,
        pad_token_id=0,
        eos_token_id=1,
        bos_token_id=3,
        # LoRA leaves the output layer as it is, and with the usual small weights no word could become likely.
        initializer_range=0.2,
    )
    return config, causal_tokenizer(backend)


def causal_tokenizer(backend: Tokenizer) -> Any:
    return PreTrainedTokenizerFast(tokenizer_object=backend, chat_template=_CHAT_TEMPLATE, **_ROLES)
