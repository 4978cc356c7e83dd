"""A local model's likelihoods and answers, against plain loops over one example at a time."""

import random
import shutil
from dataclasses import replace

import pytest

from mpc_eval import InputError
from mpc_eval.lm.backends import open_model
from mpc_eval.lm.base import GenerationConfig, ModelOptions, Path, Prompt
from tests.helpers.language_models import ARCHITECTURES, CHAT, LINES, tiny_model, torch, transformers

TREES = {"gpt2", "llama", "qwen3", "gemma3_text", "gpt_neox", "mistral"}
ANSWERS = ["Ann", "Ann and Bo", "I saw the film twice."]


def user(text, **fields):
    return Prompt([{"role": "user", "content": text}], **fields)


def prompts(**fields):
    """They share a start, one is a prefix of another, and some exceed the attention windows."""
    texts = [LINES[:1], LINES[:2], [LINES[0], LINES[2]], LINES * 2, [LINES[0], LINES[3]], LINES[:1]]
    return [user("\n".join(["Who is next?", *lines]), **fields) for lines in texts]


def local(folder, **options):
    return open_model(folder, ModelOptions(device="cpu", **options))


@torch.no_grad()
def plain_logits(model, prompt, answer):
    if model.config.is_encoder_decoder:
        return model(input_ids=torch.tensor([prompt]), labels=torch.tensor([answer])).logits[0]
    return model(torch.tensor([prompt + answer]), use_cache=False).logits[0, len(prompt) - 1 : -1]


def plain_likelihood(model, prompt, answer):
    logits = plain_logits(model, prompt, answer)
    total = logits.double().log_softmax(1)[range(len(answer)), answer].sum()
    return pytest.approx(
        (float(total), len(answer), int((logits.argmax(1) == torch.tensor(answer)).sum())), abs=2e-4
    )


def expected_likelihood(lm, prompt, answer, model=None):
    text = lm.template.text(prompt)
    return plain_likelihood(
        model or lm.model, lm.template.prompt_tokens(text), lm.template.answer_tokens(text, answer)
    )


@pytest.mark.parametrize("architecture", [name for name in ARCHITECTURES if name != "bert"])
def test_likelihoods_and_answers_equal_a_plain_loop(tmp_path, architecture):
    lm = local(tiny_model(tmp_path, architecture), batch_size=5)
    if architecture != "gpt_neo":  # which takes trees only in transformers 5
        assert (type(lm.network).__name__ == "TreeNetwork") == (architecture in TREES)
    requests = [(prompt, answer) for prompt in prompts() for answer in ANSWERS]
    assert lm.loglikelihood(requests) == [expected_likelihood(lm, *request) for request in requests]

    ends = lm.template._end_tokens = set(range(2, 400, 5))  # so that answers end at different times
    for asked in (prompts(reference=ANSWERS[2]), prompts(reference=ANSWERS[2])[:3]):
        for prompt, completion in zip(asked, lm.generate(asked, GenerationConfig(max_tokens=5)), strict=True):
            assert completion.likelihood == expected_likelihood(lm, prompt, ANSWERS[2])
            tokens, written = lm.template.prompt_tokens(lm.template.text(prompt)), []
            while len(written) < 5 and ends.isdisjoint(written):
                written.append(int(plain_logits(lm.model, tokens, [*written, 0])[-1].argmax()))
            assert completion.text == lm.template.decode(written, single_line=False)
            assert completion.truncated == ends.isdisjoint(written)


def test_random_trees_give_the_plain_likelihoods_across_calls(tmp_path, monkeypatch):
    from mpc_eval.lm import prefix_tree

    monkeypatch.setattr(prefix_tree, "_NODES_ON_CPU", 6)
    lm, choose = local(tiny_model(tmp_path, "llama")), random.Random(0)
    for _ in range(8):
        paths = [Path(*(choose.choices([5, 6], k=choose.randint(1, 6)) for _ in range(2))) for _ in range(15)]
        assert lm.network.likelihoods(paths) == [plain_likelihood(lm.model, *path) for path in paths]


def test_a_prompt_beyond_the_attention_window_is_still_read_once_for_its_answers(tmp_path):
    lm, read, text = local(tiny_model(tmp_path, "gemma3_text")), [], "\n".join(LINES * 6)
    lm.network.model.get_input_embeddings().register_forward_hook(
        lambda _, given, __: read.append(given[0].numel())
    )
    lm.loglikelihood([(user(text), answer) for answer in ANSWERS])
    assert sum(read) < 1.5 * len(lm.tokenizer.encode(text))


def test_a_shared_prefix_is_read_once(tmp_path):
    lm, read = local(tiny_model(tmp_path)), []
    shots = "\n".join(LINES * 6)
    lm.network.model.get_input_embeddings().register_forward_hook(
        lambda _, given, __: read.append(given[0].numel())
    )
    for line in LINES:
        lm.loglikelihood([(user(f"{shots}\n{line}"), answer) for answer in ANSWERS])
    assert sum(read) < 1.5 * len(lm.tokenizer.encode(shots))


@pytest.mark.parametrize("architecture", ["llama", "t5"])
def test_a_sample_depends_on_the_seed_and_not_on_the_batch(tmp_path, architecture):
    folder, config = tiny_model(tmp_path, architecture), GenerationConfig(max_tokens=4, temperature=1, seed=1)
    alone, together = (local(folder, batch_size=size) for size in (1, 8))
    assert alone.generate(prompts(), config) == together.generate(prompts(), config)
    assert together.generate(prompts(), config) != together.generate(prompts(), replace(config, seed=2))


def test_samples_follow_the_probabilities():
    from mpc_eval.lm.decoding import Draft, extend

    drafts = [Draft([], 1, bool, random.Random(seed)) for seed in range(2000)]
    logits = torch.tensor([0.0, 0.1, 0.6, 0.3]).log().expand(2000, 4) * 2
    counts = extend(drafts, logits, GenerationConfig(temperature=2)).flatten().bincount() / 2000
    assert counts.tolist() == pytest.approx([0, 0.1, 0.6, 0.3], abs=0.03)


def test_an_extra_step_of_generate_changes_no_answer(tmp_path):
    """On Apple GPUs, transformers runs one more step than it returns."""
    lm, config = local(tiny_model(tmp_path, "t5")), GenerationConfig(max_tokens=3, top_logprobs=2)
    expected, generate = lm.generate(prompts(), config), lm.model.generate

    def with_extra_step(**arguments):
        output = generate(**arguments)
        arguments["logits_processor"][0](output, torch.randn(len(output), lm.model.config.vocab_size))
        return output

    lm.model.generate = with_extra_step
    assert lm.generate(prompts(), config) == expected


@pytest.mark.parametrize("pieces", [False, True])
def test_an_answer_has_the_tokens_of_the_whole_text(tmp_path, pieces):
    template = local(tiny_model(tmp_path, pieces=pieces)).template
    roles = ("user", "assistant", "user")
    text = template.text(
        Prompt([{"role": role, "content": line} for role, line in zip(roles, LINES, strict=False)])
    )
    whole = f"{LINES[0]} {LINES[1]}\n\n{LINES[2]} {LINES[3]}\n"
    assert (
        template.prompt_tokens(text) + template.answer_tokens(text, LINES[3])
        == template.tokenizer(whole).input_ids
    )


def test_a_chat_model_gets_its_template_and_ends_its_turn(tmp_path):
    template = local(tiny_model(tmp_path, "llama", chat=True)).template
    text, tokenizer = template.text(user(LINES[0])), template.tokenizer
    whole = f"<turn>user\n{LINES[0]}<done>\n<turn>assistant\nYes.<done>"
    assert template.prompt_tokens(text) + template.answer_tokens(text, "Yes.") == tokenizer(whole).input_ids
    done = tokenizer.convert_tokens_to_ids("<done>")
    assert template.has_ended([done], single_line=False)
    assert template.prompt_tokens(template.text(user("It printed <done> and quit."))).count(done) == 1
    for written, ended in {"\n": False, "<think>Hm.\n": False, "Yes.": False, "\nYes.\n": True}.items():
        assert template.has_ended(tokenizer.encode(written), single_line=True) == ended


@pytest.mark.parametrize(
    ("chat", "ending"),
    [
        (CHAT.replace("assistant\n{% endif", "assistant\n<think>\n{% endif"), "<think>\n\n</think>\n\n"),
        (
            CHAT.replace(
                "{{ m.content }}", "{{ '<|channel|>final<|message|>' * (m.role != 'user') }}{{ m.content }}"
            ),
            "assistant\n<|channel|>final<|message|>",
        ),
    ],
)
def test_options_are_scored_outside_the_reasoning(tmp_path, chat, ending):
    assert local(tiny_model(tmp_path, chat=chat)).template.text(user("Who?")).endswith(ending)


def test_a_template_does_not_get_todays_date(tmp_path):
    template = local(tiny_model(tmp_path, chat="{{ strftime_now('%d %b %Y') }}" + CHAT)).template
    assert template.text(user("Who?")).startswith("26 Jul 2024")


def test_a_prompt_beyond_the_context_window_is_never_truncated(tmp_path):
    lm = local(tiny_model(tmp_path, n_positions=40))
    long, short = user(" ".join(LINES * 2)), user(LINES[0])
    with pytest.raises(InputError, match="longer than the context window"):
        lm.loglikelihood([(long, "Ann")])
    assert [bool(each.error) for each in lm.generate([long, short], GenerationConfig(max_tokens=3))] == [
        True,
        False,
    ]
    lm.template._end_tokens = set()
    assert "context window" in lm.generate([short], GenerationConfig(max_tokens=64))[0].error


def test_an_encoder_is_refused(tmp_path):
    with pytest.raises(InputError, match="is an encoder"):
        local(tiny_model(tmp_path, "bert")).loglikelihood([(user("Who?"), "Ann")])


def test_precision_is_part_of_the_identity(tmp_path):
    full, half = (local(tiny_model(tmp_path, "llama"), precision=precision) for precision in ("fp32", "bf16"))
    assert full.identity != half.identity
    assert (half.model.dtype, type(half.network)) == (torch.bfloat16, type(full.network))
    (one,), (other,) = (lm.loglikelihood([(user(LINES[0]), LINES[1])]) for lm in (full, half))
    assert one.log_probability == pytest.approx(other.log_probability, rel=0.02)


def test_an_adapter_scores_as_peft_does_from_a_folder_and_in_memory(tmp_path):
    peft = pytest.importorskip("peft")
    base = tiny_model(tmp_path / "base", "llama")
    settings = peft.LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False, lora_dropout=0.5)
    tuned = peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(base), settings).eval()
    tuned.save_pretrained(tmp_path / "adapter")
    lm, request = local(tmp_path / "adapter"), (user(LINES[0]), LINES[1])
    expected = [expected_likelihood(lm, *request, model=tuned)]
    assert lm.loglikelihood([request]) == expected != local(base).loglikelihood([request])

    loaded = open_model((tuned.train(), lm.tokenizer))
    assert loaded.loglikelihood([request]) == expected
    assert tuned.training
    assert not loaded.reproducible

    tiny_model(tmp_path / "base", "llama", seed=1)
    assert local(tmp_path / "adapter").identity != lm.identity
    shutil.move(tmp_path / "adapter/adapter_model.safetensors", tmp_path / "adapter/adapter_model.bin")
    with pytest.raises(InputError, match="no weights as safetensors"):
        local(tmp_path / "adapter")
