import pytest

import mpc_eval
from tests.helpers.judge import fresh_cache, records  # noqa: F401

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

pytestmark = pytest.mark.filterwarnings("ignore::mpc_eval.EvaluationWarning")

WORDS = ["<end>", "<unknown>", "1", "2", "3", "4", "5", "Score", ":", "yes", "no"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A tiny model, taught to answer "Score:" with a digit and then to stop."""
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, "<unknown>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>")
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=len(WORDS), n_positions=200, n_embd=16, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0
    )
    network = transformers.GPT2LMHeadModel(config)
    lessons = torch.tensor([[1, 7, 8, digit, 0] for digit in (2, 3, 4, 5, 5, 5, 6)])
    optimiser = torch.optim.Adam(network.transformer.wte.parameters(), 0.05)
    for _ in range(60):
        optimiser.zero_grad()
        network(lessons, labels=lessons).loss.backward()
        optimiser.step()
    path = tmp_path_factory.mktemp("judge")
    network.save_pretrained(path)
    tokenizer.save_pretrained(path)
    return path


def test_batched_scores_are_each_prompt_s_own_expectation(folder):
    from mpc_eval.api.dry_run import judge_dry_run

    rows = records(["yes", "no no no no no no", "yes no"])
    options = {"metrics": "judge_overall", "judge": str(folder), "judge_brief": True, "device": "cpu"}
    result = mpc_eval.score(rows, **options)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    network = transformers.AutoModelForCausalLM.from_pretrained(folder)
    dry_run = judge_dry_run(rows, **options)
    expected = []
    for prompt in dry_run.prompts["judge_overall"]:
        logits = network(torch.tensor([tokenizer.encode(prompt + " Score:")])).logits[0, -1].detach()
        likeliest = torch.where(logits >= logits.topk(5).values[-1], logits, -torch.inf)
        expected.append(float(likeliest[2:7].softmax(0) @ torch.arange(1.0, 6)))
    assert result.systems[0].metrics["judge_overall"].value == pytest.approx(sum(expected) / 3, abs=1e-5)
    assert dry_run.cached == 3


def test_a_prompt_beyond_the_model_s_window_is_not_cut_silently(folder):
    with pytest.raises(mpc_eval.InputError, match="longer than"):
        mpc_eval.score(records(["yes " * 300]), metrics="judge_overall", judge=str(folder), device="cpu")


def test_each_precision_has_its_own_cached_answers_and_signature(folder):
    rows, options = records(["yes"]), {"metrics": "judge_overall", "judge": str(folder), "judge_brief": True}
    assert "bf16" not in mpc_eval.score(rows, **options).signature
    assert mpc_eval.judge_dry_run(rows, precision="bf16", **options).cached == 0
    assert "/bf16" in mpc_eval.score(rows, precision="bf16", **options).signature
