"""Models of a few thousand random weights, saved as a user's folders would be."""

import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

SPECIAL = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
SIZES = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 32, "num_hidden_layers": 2}
TEXT = "Did you see the film? Yes, I saw it twice. I have two cats and a dog. A: B: C: We like tea with milk."


def tokenizer():
    """Byte-level, like RoBERTa's and SmolLM's, so that any text has tokens."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

    pieces = Tokenizer(models.BPE())
    pieces.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        special_tokens=list(SPECIAL.values()),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    pieces.train_from_iterator([TEXT], trainer)
    pieces.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces,
        cls_token="<s>",
        sep_token="</s>",
        model_input_names=["input_ids", "attention_mask"],
        **SPECIAL,
    )


def save(folder, kind, seed=0, **settings):
    words, architecture = tokenizer(), getattr(transformers, kind)
    torch.manual_seed(seed)
    ids = {"vocab_size": len(words), "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    architecture(architecture.config_class(initializer_range=0.3, **ids, **settings)).save_pretrained(folder)
    words.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """What ``models=`` takes."""
    root = tmp_path_factory.mktemp("models")
    encoder = save(root / "encoder", "RobertaModel", max_position_embeddings=130, **SIZES)
    labels = {0: "entailment", 1: "CONTRADICTION", 2: "neutral"}
    return {
        "quality": save(root / "speaker", "LlamaForCausalLM", **SIZES),
        "relevance": encoder,
        "bertscore": encoder,
        "consistency": save(root / "nli", "RobertaForSequenceClassification", id2label=labels, **SIZES),
    }


@pytest.fixture(autouse=True)
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MPC_EVAL_CACHE", str(tmp_path / "cache"))


def load(folder, kind="AutoModel"):
    network = getattr(transformers, kind).from_pretrained(folder).requires_grad_(False)
    return transformers.AutoTokenizer.from_pretrained(folder), network
