"""Tiny language models with random weights."""

import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

LINES = [
    "Ann: Did you see the film last night?",
    "Bo: Yes, I saw it twice, and I liked the music.",
    "Cy: I stayed at home with my two cats and a dog.",
    "Ann: We like tea with milk. Who speaks next?",
]
# Its turns end with a token other than the tokeniser's own end token, as Gemma's do.
CHAT = (
    "{% for m in messages %}<turn>{{ m.role }}\n{{ m.content }}<done>\n{% endfor %}"
    "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)
_SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.3}
_LLAMA = _SMALL | {"intermediate_size": 16, "num_key_value_heads": 1}
_BART = {f"{side}_{size}": 2 for side in ("encoder", "decoder") for size in ("layers", "attention_heads")}
_T5 = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": 0}
ARCHITECTURES = {
    "gpt2": _SMALL,
    "llama": _LLAMA,
    "qwen3": _LLAMA | {"head_dim": 8},
    "gemma3_text": _LLAMA | {"head_dim": 8, "sliding_window": 48},
    "gpt_neox": _SMALL | {"intermediate_size": 16},
    "mistral": _LLAMA | {"sliding_window": 48},
    "gpt_neo": _SMALL | {"num_layers": 2, "attention_types": [[["global", "local"], 1]], "window_size": 48},
    "bloom": _SMALL,
    "mamba": {"hidden_size": 16, "num_hidden_layers": 1, "state_size": 4, "initializer_range": 0.3},
    "lfm2": _LLAMA | {"layer_types": ["conv", "full_attention"], "block_multiple_of": 8},
    "t5": _T5,
    "bart": _BART | {"d_model": 16, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "init_std": 0.3},
    "bert": _SMALL | {"intermediate_size": 16},
}


def tiny_tokenizer(pieces=False, after=""):
    """With ``pieces`` it is like Llama 2's: it puts a space before any text, and a begin token before that."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace() if pieces else pre_tokenizers.ByteLevel(False)
    tokenizer.decoder = decoders.Metaspace() if pieces else decoders.ByteLevel()
    alphabet = list(map(chr, [10, *range(33, 127)])) if pieces else pre_tokenizers.ByteLevel.alphabet()
    special = ["<pad>", "<s>", "</s>", "<turn>", "<done>"]
    trainer = trainers.BpeTrainer(
        vocab_size=400, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(LINES, trainer)
    template = f"{'<s>' if pieces else ''} $A {after}"
    tokenizer.post_processor = processors.TemplateProcessing(
        template.strip(), special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", bos_token="<s>", eos_token="</s>"
    )


def tiny_model(folder, architecture="gpt2", chat=False, pieces=False, seed=0, **changes):
    """Save a model and its tokeniser. ``chat`` is True or a chat template."""
    has_encoder = architecture in ("t5", "bart")
    tokenizer = tiny_tokenizer(pieces, "</s>" if has_encoder else "")
    tokenizer.chat_template = CHAT if chat is True else chat or None
    tokens = {"vocab_size": len(tokenizer), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    config = transformers.AutoConfig.for_model(architecture, **tokens | ARCHITECTURES[architecture] | changes)
    torch.manual_seed(seed)
    kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    kind.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
