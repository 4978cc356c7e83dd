"""Learned metrics, the local judge and ``bench``, on tiny models with random weights."""

from pathlib import Path

import pytest

from tests.gpu.devices import agreement, close, read_rows

pytestmark = pytest.mark.gpu

ROOT = Path(__file__).parents[2]
ROWS = read_rows(ROOT / "examples/persona.jsonl")
CHAT = (
    "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>\n{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)
SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.2}
ENCODER = SMALL | {"intermediate_size": 32, "max_position_embeddings": 258}
NLI_LABELS = {0: "entailment", 1: "contradiction", 2: "neutral"}
BART = {f"{side}_{size}": 2 for side in ("encoder", "decoder") for size in ("layers", "attention_heads")}
ARCHITECTURES = {
    "LlamaForCausalLM": SMALL | {"intermediate_size": 32, "num_key_value_heads": 1},
    "GPT2LMHeadModel": SMALL | {"n_positions": 2048},
    "BloomForCausalLM": SMALL,
    "MistralForCausalLM": SMALL | {"intermediate_size": 32, "num_key_value_heads": 1, "sliding_window": 24},
    "T5ForConditionalGeneration": {"d_model": 32, "d_kv": 16, "d_ff": 32, "num_layers": 2, "num_heads": 2}
    | {"decoder_start_token_id": 0},
    "BartForConditionalGeneration": BART
    | {"d_model": 32, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "init_std": 0.2},
    "RobertaModel": ENCODER,
    "RobertaForSequenceClassification": ENCODER | {"id2label": NLI_LABELS},
}
GENERATORS = [name for name in ARCHITECTURES if "Roberta" not in name]
LEARNED = ["quality", "relevance", "novelty", "voice", "consistency", "bertscore"]
TASKS = ["reply", "speaker", "addressee", "act", "select"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """The folder of each architecture, with a byte-level tokeniser."""
    import torch
    import transformers
    from tokenizers import ByteLevelBPETokenizer, processors

    special = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}
    pieces = ByteLevelBPETokenizer()
    texts = [row["reference"] for row in ROWS]
    pieces.train_from_iterator(texts, 500, special_tokens=list(special.values()), show_progress=False)
    folders = {}
    for name, sizes in ARCHITECTURES.items():
        template = "<s> $A </s>" if "Roberta" in name else "$A </s>" if "Conditional" in name else "$A"
        pieces.post_processor = processors.TemplateProcessing(
            template, f"{template} $B", special_tokens=[("<s>", 1), ("</s>", 2)]
        )
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=pieces._tokenizer, model_input_names=["input_ids", "attention_mask"], **special
        )
        tokenizer.chat_template = CHAT if "Llama" in name else None
        ids = {"vocab_size": len(tokenizer), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
        architecture, folders[name] = getattr(transformers, name), str(tmp_path_factory.mktemp("model"))
        torch.manual_seed(0)
        architecture(architecture.config_class(**ids, **sizes)).save_pretrained(folders[name])
        tokenizer.save_pretrained(folders[name])
    return folders


@pytest.fixture(scope="module", params=["float32", "bfloat16"])
def judge(request, tmp_path_factory):
    """A tiny model, trained to answer "Score:" with a digit and then to stop, and saved in each precision."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = ["<end>", "<unknown>", "1", "2", "3", "4", "5", "Score", ":", "yes", "no"]
    backend = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "<unknown>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    torch.manual_seed(0)
    ids = {"vocab_size": len(words), "bos_token_id": 0, "eos_token_id": 0}
    network = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_embd=16, n_layer=1, n_head=1, **ids))
    answers = torch.tensor([[1, 7, 8, digit, 0] for digit in (2, 3, 4, 5, 5, 5, 6)])
    optimiser = torch.optim.Adam(network.transformer.wte.parameters(), 0.05)
    for _ in range(60):
        optimiser.zero_grad()
        network(answers, labels=answers).loss.backward()
        optimiser.step()
    folder = tmp_path_factory.mktemp("judge")
    network.to(getattr(torch, request.param)).save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<end>").save_pretrained(folder)
    return str(folder)


def row_scores(metric, **options):
    import mpc_eval

    return [row[metric] for row in mpc_eval.score(ROWS, metrics=metric, per_row=True, **options).per_row]


def scorer_models(models, language_model="LlamaForCausalLM"):
    chosen = {"quality": language_model, "consistency": "RobertaForSequenceClassification"}
    return {metric: models[chosen.get(metric, "RobertaModel")] for metric in LEARNED}


@pytest.mark.parametrize(
    ("metric", "language_model"),
    [
        *((metric, "LlamaForCausalLM") for metric in LEARNED),
        ("quality", "GPT2LMHeadModel"),
        ("quality", "BloomForCausalLM"),
    ],
)
def test_a_learned_metric_equals_the_cpu_s(gpu, cpu, models, metric, language_model):
    chosen = scorer_models(models, language_model)
    found, expected = (worker.call(row_scores, metric, models=chosen) for worker in (gpu, cpu))
    assert found.dtypes == {"torch.float32"}
    assert len(set(expected.value)) > 1
    assert found.value == close(expected.value, 1e-3)


@pytest.mark.parametrize("metric", ["quality", "relevance", "consistency", "bertscore"])
def test_a_learned_metric_in_bf16_stays_close_to_fp32(gpu, models, metric):
    found, expected = (
        gpu.call(row_scores, metric, models=scorer_models(models), precision=precision)
        for precision in ("bf16", "fp32")
    )
    assert "torch.bfloat16" in found.dtypes
    assert found.value == [score and pytest.approx(score, abs=2) for score in expected.value]


def test_the_judge_s_scores_equal_the_cpu_s(gpu, cpu, judge):
    found, expected = (
        worker.call(row_scores, "judge_overall", judge=judge, judge_brief=True) for worker in (gpu, cpu)
    )
    assert found.dtypes
    assert None not in expected.value
    assert len(set(expected.value)) > 1
    # The scores share a cache and a signature, so they must not depend on the device.
    assert found.value == close(expected.value, 1e-4)
    rounded = gpu.call(row_scores, "judge_overall", judge=judge, judge_brief=True, precision="bf16")
    assert "torch.bfloat16" in rounded.dtypes
    assert rounded.value == close(expected.value, 0.02)


def bench(worker, model, out, *options):
    """The rows of each task, and the data types in which they were computed."""
    command = ["bench", f"tiny={model}", "-o", out, "--examples", 20, "--max-tokens", 5]
    dtypes = worker.mpc_models(*command, *options).dtypes
    return {path.stem: read_rows(path) for path in (out / "tiny").glob("*.jsonl")}, dtypes


def scores_of(row):
    return {field: row[field] for field in ("nll", "option_scores", "candidate_scores") if field in row}


@pytest.mark.parametrize("architecture", GENERATORS)
def test_bench_equals_the_cpu_s(gpu, cpu, models, tmp_path, architecture):
    model, options = models[architecture], ["--tasks", ",".join(TASKS)]
    expected, _ = bench(cpu, model, tmp_path / "cpu", *options)
    found, dtypes = bench(gpu, model, tmp_path / "fp32", *options)
    assert dtypes == {"torch.float32"}
    for task in TASKS:
        assert all(map(scores_of, expected[task]))
        assert list(map(scores_of, found[task])) == close(list(map(scores_of, expected[task])), 1e-3), task
    assert agreement(found["reply"], expected["reply"], "prediction") >= 0.9

    rounded, dtypes = bench(gpu, model, tmp_path / "bf16", *options, "--precision", "bf16")
    assert "torch.bfloat16" in dtypes
    for task in ("reply", "act"):
        assert list(map(scores_of, rounded[task])) == close(list(map(scores_of, expected[task])), 0.05), task


def test_bench_samples_follow_the_seed(gpu, models, tmp_path):
    options = ["--tasks", "reply", "--temperature", 1, "--shots", 0]
    first, again, greedy = (
        bench(gpu, models["LlamaForCausalLM"], tmp_path / name, *chosen)[0]["reply"]
        for name, chosen in {"first": options, "again": options, "greedy": options[:2]}.items()
    )
    assert agreement(first, again, "prediction") == 1
    assert agreement(first, greedy, "prediction") < 0.5


@pytest.mark.parametrize("system", ["personatkg", "t5"])
def test_bench_runs_a_checkpoint_as_on_the_cpu(gpu, cpu, tmp_path, system):
    stored = ROOT / "tests/stored/format-1"
    options = ["--corpus", stored / "corpus.jsonl"]
    found, dtypes = bench(gpu, stored / "runs" / system, tmp_path / "gpu", *options)
    expected, _ = bench(cpu, stored / "runs" / system, tmp_path / "cpu", *options)
    assert dtypes
    assert "reply" in found
    assert found == close(expected, 1e-4)
