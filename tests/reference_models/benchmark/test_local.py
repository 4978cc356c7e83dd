"""A pretrained model's likelihoods and replies, against plain loops over one example at a time."""

import pytest
import torch

from mpc_eval import InputError
from reference_models.benchmark.choices import Generation
from reference_models.benchmark.local import Local
from tests.helpers.bench import ARCHITECTURES, questions, tiny_model

USABLE = [name for name in ARCHITECTURES if name != "bert"]


@torch.no_grad()
def plain(model, prompt, answer):
    """The log-probability of an answer, and how many of its tokens were the likeliest."""
    if model.config.is_encoder_decoder:
        logits = model(input_ids=torch.tensor([prompt]), labels=torch.tensor([answer])).logits[0]
    else:
        logits = model(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1]
    total = logits.double().log_softmax(1)[range(len(answer)), answer].sum()
    return float(total), int((logits.argmax(1) == torch.tensor(answer)).sum())


@pytest.mark.parametrize("architecture", USABLE)
def test_likelihoods_and_replies_equal_a_plain_loop(tmp_path, architecture):
    local = Local(tiny_model(tmp_path, architecture), Generation(max_tokens=6))
    model = local.network.model
    examples = local.encode(questions("select", examples=3))
    for example, row in zip(examples, local.answer(examples, 0), strict=True):
        gains = [
            plain(model, example.prompt, each)[0] - plain(model, example.blank, each)[0]
            for each in example.answers
        ]
        assert row["candidate_scores"] == pytest.approx(gains, abs=1e-4)

    examples = local.encode(questions("reply", examples=5))
    assert len({len(example.prompt) for example in examples}) > 2
    # So that replies end at different times.
    ends = list(range(2, 400, 5))
    local.dialect.is_end = ends.__contains__
    for example, row in zip(examples, local.answer(examples, 0), strict=True):
        total, hits = plain(model, example.prompt, example.answers[0])
        assert (-row["nll"], row["n_correct"]) == (pytest.approx(total, abs=1e-4), hits)
        assert row["n_bytes"] == len(example.question.item.target.turn.text.encode())
        settings = {"max_new_tokens": 6, "eos_token_id": ends, "forced_eos_token_id": None}
        tokens = model.generate(torch.tensor([example.prompt]), **settings)[0].tolist()
        start = 1 if model.config.is_encoder_decoder else len(example.prompt)
        assert row["prediction"] == local.dialect.reply(tokens[start:])


@pytest.mark.parametrize("task", ["speaker", "act"])
def test_the_batch_size_changes_no_score(tmp_path, task):
    folder, asked = tiny_model(tmp_path, "llama", chat=True), questions(task, examples=7, shots=1)
    alone, together = (Local(folder, Generation(batch_size=size)) for size in (1, 64))
    for one, other in zip(
        *(local.answer(local.encode(asked), 0) for local in (alone, together)), strict=True
    ):
        assert one["option_scores"] == pytest.approx(other["option_scores"], abs=1e-4)


def test_a_prompt_is_read_once_for_all_its_candidates_and_a_shared_start_once_in_all(tmp_path):
    local, read = Local(tiny_model(tmp_path), Generation()), []
    local.network.model.get_input_embeddings().register_forward_hook(
        lambda _, given, __: read.append(given[0].numel())
    )
    examples = local.encode(questions("select", examples=6, shots=1))
    local.answer(examples, 0)
    assert (
        sum(read)
        < sum(len(example.prompt) + len(each) for example in examples for each in example.answers) / 4
    )


@pytest.mark.parametrize("pieces", [False, True])
def test_an_answer_has_the_tokens_of_the_whole_text(tmp_path, pieces):
    local = Local(tiny_model(tmp_path, pieces=pieces), Generation())
    for example in local.encode(questions("reply", examples=5, shots=1)):
        first, solution, last = (message["content"] for message in example.question.messages)
        whole = f"{first} {solution}\n\n{last} {example.question.options[0]}\n"
        assert example.prompt + example.answers[0] == local.dialect.tokenizer(whole).input_ids


def test_a_chat_model_gets_its_template_and_ends_its_turn(tmp_path):
    local = Local(tiny_model(tmp_path, "llama", chat=True), Generation())
    (example,) = local.encode(questions("reply", examples=1, shots=1))
    chat = [*example.question.messages, {"role": "assistant", "content": example.question.options[0]}]
    tokenizer = local.dialect.tokenizer
    whole = tokenizer.apply_chat_template(chat, tokenize=False).removesuffix("\n")
    assert example.prompt + example.answers[0] == tokenizer(whole).input_ids
    done = tokenizer.convert_tokens_to_ids("<done>")
    assert local.dialect.is_end(done)
    quoting = local.dialect.text([{"role": "user", "content": "It printed <done> and quit."}])
    assert local.dialect.prompt(quoting).count(done) == 1


def test_a_model_that_cannot_take_the_test_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"takes 64 tokens, and reply needs up to \d+; lower"):
        Local(tiny_model(tmp_path / "short", n_positions=64), Generation()).encode(questions("reply"))
    with pytest.raises(InputError, match="does not run as a causal or an encoder-decoder model"):
        Local(tiny_model(tmp_path / "masked", "bert"), Generation()).encode(questions("reply"))
