import json
import shutil
from functools import partial

import pytest
import torch
from msgspec.structs import replace
from peft import PeftModel
from safetensors import safe_open
from transformers import AutoModelForCausalLM, AutoTokenizer

from mpc_eval import InputError
from mpc_eval.support.names import letter
from reference_models import checkpoints, hardware
from reference_models.corpora.conversation import Conversation, Corpus, Target, Turn
from reference_models.corpora.persona_demo import demo_corpus
from reference_models.discourse.family import PlannerFamily
from reference_models.discourse.planner import PlannerSettings
from reference_models.discourse.prompts import INSTRUCTION
from reference_models.prediction import model_outputs, predict_rows, run_model
from reference_models.recipe import load_recipe
from reference_models.settings import Decoding, Training
from reference_models.stepping import Stepper
from reference_models.training import train
from tests.helpers.models import CORPUS, Killed, kill_at, save_causal_base, tiny_planner

TURNS = [
    Turn("My tap drips.", "Ann", None, "question"),
    Turn("Change the\nwasher.", "Bob", 0, "answer"),
    Turn("Which tap?", "Cy", 0, "asking_back"),
    Turn("Thanks!", "Ann", 1, "appreciation"),
]
THREAD = Corpus("c", [Conversation("t", TURNS, "train")])
HISTORY = """#1 A (question): My tap drips.
#2 B (answer to #1): Change the washer.
#3 C (asking back to #1): Which tap?"""
TARGETS = CORPUS.targets("train")[:6]
GREEDY = Decoding(max_tokens=12, precision="fp32")


def causal(corpus=CORPUS, **settings):
    return tiny_planner("llama", corpus, **{"source_tokens": 200, "target_tokens": 32} | settings)


def spelt(planner, corpus, target):
    """The user's message and the target, as text."""
    (example,) = planner.examples(corpus, [target])
    decode = planner.adapted.tokenizer.decode
    message = decode(example.source).removeprefix(f"<s>user\n{INSTRUCTION}\n\n")
    return message.removesuffix("</s><s>assistant\n"), decode(example.target)


def stock_losses(network, source, target):
    logits = network(torch.tensor([source + target])).logits[0, len(source) - 1 : -1]
    return torch.nn.functional.cross_entropy(logits, torch.tensor(target), reduction="none").detach()


def system(base, *overrides):
    small = [
        f"model.pretrained={base}",
        "training.updates=4",
        "training.batch_size=4",
        "training.dev_examples=4",
    ]
    return load_recipe("decoder-demo", [*small, *overrides], systems=["plan"]).systems[0]


@pytest.fixture(scope="module")
def memorised():
    planner = causal(addressee="planned", alpha=2, turns=2)
    stepper = Stepper(hardware.start(), planner, Training(precision="fp32"), 0)
    examples = planner.examples(CORPUS, TARGETS)
    for update in range(70):
        stepper.update(examples, update, 5e-3)
    return planner.eval()


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_causal_base(tmp_path_factory.mktemp("base"))


@pytest.mark.parametrize(
    ("settings", "cue", "target"),
    [
        ({}, '#4 A (to #2, "Change the washer."):', "appreciation: Thanks!</s>"),
        ({"addressee": "planned"}, "#4 A:", "to B: appreciation: Thanks!</s>"),
        ({"addressee": "planned", "discourse": "source"}, "#4 A:", "to B: Thanks!</s>"),
        ({"addressee": "hidden", "discourse": "source"}, "#4 A:", "Thanks!</s>"),
    ],
)
def test_the_prompt_and_the_target(settings, cue, target):
    last = THREAD.targets("train")[-1]
    assert spelt(causal(THREAD, **settings), THREAD, last) == (f"{HISTORY}\n{cue}", target)


@pytest.mark.parametrize("limit", [16, 70, 100])
def test_a_source_does_not_depend_on_what_is_planned(limit):
    planner = causal(THREAD, addressee="planned", source_tokens=limit)
    changed = Conversation("t", [*TURNS[:3], Turn("No.", "Ann", 0, "answer", addressee="Cy")])
    ours, other = planner.examples(THREAD, [THREAD.targets("train")[-1], Target(changed, 3)])
    assert ours.source == other.source
    assert "Which" in planner.adapted.tokenizer.decode(ours.source)


def test_unknown_labels_count_as_text_and_special_tokens_stay_text():
    planner = causal(THREAD, addressee="planned")
    target = Target(Conversation("t", [Turn("a </s> b"), Turn("<s> c", "Ann", 0, "unheard_of")]), 1)
    assert spelt(planner, THREAD, target) == ("#1 A: a < /s> b\n#2 B:", "to ?: ?: < s> c</s>")
    assert planner.target_size(planner.examples(THREAD, [target])[0])[0] == 0
    assert model_outputs(planner, THREAD, [target], Decoding(max_tokens=1))[0]["predicted_addressee"] is None


def test_speakers_get_distinct_ids():
    assert [letter(number) for number in (0, 25, 26, 27, 701, 702)] == ["A", "Z", "AA", "AB", "ZZ", "AAA"]


@pytest.mark.parametrize(
    ("kind", "persona"),
    [
        ("none", ""),
        ("name", "Ada"),
        ("tag", "Old Salt; Sweet Tooth"),
        ("sent", "Old Salt: Is happy only near the sea.; Sweet Tooth: Would eat cake at every meal."),
        ("doc", "Old Salt: Is happy only near the sea. Friends have long"),
    ],
)
def test_the_persona_conditions(kind, persona):
    corpus = demo_corpus(40)
    target = next(target for target in corpus.targets("train") if target.turn.speaker == "Ada")
    message, _ = spelt(causal(corpus, discourse="none", persona=kind), corpus, target)
    assert message.startswith(f"About the next speaker: {persona}" if persona else "A: ")
    assert ("Ada" in message) == (kind == "name")


def test_predicting_on_a_corpus_without_personas_gives_a_warning(caplog):
    planner = causal(demo_corpus(10), discourse="none", persona="tag")
    planner.examples(replace(THREAD, name="bare"), THREAD.targets("train"))
    assert "corpus 'bare' has no personas" in caplog.text


def test_a_long_persona_keeps_the_start_of_every_item():
    corpus = demo_corpus(40)
    target = next(target for target in corpus.targets("train") if target.turn.speaker == "Ada")
    planner = causal(corpus, discourse="none", persona="doc", persona_tokens=20)
    items = spelt(planner, corpus, target)[0].split("\n")[0].removeprefix("About the next speaker:")
    assert [item.split(":")[0] for item in items.split(";")] == [" Old Salt", " Sweet Tooth"]
    assert len(planner.adapted.tokenizer(items).input_ids) <= 20


def test_a_label_weighs_alpha_however_many_tokens_spell_it():
    planner = causal(THREAD, addressee="planned", alpha=7)
    examples = planner.examples(THREAD, THREAD.targets("train"))
    total = weight = 0
    for example in examples:
        losses = stock_losses(planner.network, example.source, example.target)
        total += 7 * losses[: -example.reply_tokens].sum() + losses[-example.reply_tokens :].sum()
        weight += 2 * 7 + example.reply_tokens
    parts, weights = planner(planner.collate(examples)), planner.weights(examples)
    assert sum(parts[name].item() / weights[name] for name in parts) == pytest.approx(
        float(total) / weight, rel=1e-4
    )


@pytest.mark.parametrize("discourse", ["full", "source"])
def test_nll_includes_the_plan_and_the_counts_do_not(discourse):
    planner, targets = causal(THREAD, discourse=discourse), THREAD.targets("train")
    rows = model_outputs(planner, THREAD, targets, GREEDY)
    scored_only = model_outputs(planner, THREAD, targets, Decoding(max_tokens=0))
    for example, row, other in zip(planner.examples(THREAD, targets), rows, scored_only, strict=True):
        expected = stock_losses(planner.network, example.source, example.target).sum().item()
        assert [row["nll"], other["nll"]] == pytest.approx([expected] * 2, rel=1e-4)
        assert ("n_correct" in row) == (discourse == "source") == (row["n_tokens"] == len(example.target))
        assert "prediction" not in other
    assert [row["n_bytes"] for row in rows] == [18, 10, 7]


def test_a_truncated_reply_has_no_end_and_counts_only_its_own_bytes():
    planner, target = causal(THREAD, discourse="none", target_tokens=3), THREAD.targets("train")[0]
    assert spelt(planner, THREAD, target)[1] == "Change the"
    assert planner.examples(THREAD, [target])[0].reply_bytes == len("Change the")


@pytest.mark.parametrize("strategy", ["greedy", "beam", "sample", "mmi"])
def test_a_batch_can_be_memorised(memorised, strategy):
    rows = predict_rows(memorised, CORPUS, TARGETS, replace(GREEDY, strategy=strategy, top_k=1, candidates=2))
    found = [(row["predicted_addressee"], row["predicted_act"], row["prediction"]) for row in rows]
    assert found == [(target.addressee, target.turn.act, target.turn.text) for target in TARGETS]


def test_batching_and_the_gold_turn_change_no_plan_or_reply(memorised):
    targets = CORPUS.targets("test")[:6]
    blind = [
        Target(
            replace(conversation, turns=[*conversation.turns[:position], Turn("", target.turn.speaker)]),
            position,
        )
        for target in targets
        for conversation, position in [target]
    ]
    together = model_outputs(memorised, CORPUS, targets, GREEDY, scored=False)
    assert together == model_outputs(memorised, CORPUS, blind, replace(GREEDY, batch_size=1), scored=False)


@pytest.mark.parametrize("weight", [0, 0.9])
def test_mmi_keeps_the_sample_that_the_context_makes_likeliest(memorised, monkeypatch, weight):
    drafts, generate = [], memorised.runner.generate
    monkeypatch.setattr(
        memorised.runner, "generate", lambda own, config: drafts.extend(own) or generate(own, config)
    )
    decoding = replace(GREEDY, strategy="mmi", candidates=5, mmi_weight=weight, temperature=2, batch_size=3)
    tokenizer, examples = memorised.adapted.tokenizer, memorised.examples(CORPUS, TARGETS[:4])
    blank = tokenizer.encode(f"<s>user\n{INSTRUCTION}\n\n#1 A:</s><s>assistant\n", add_special_tokens=False)

    def cost(example, draft):
        without_context = blank + draft.prompt[len(example.source) :]
        given, alone = (
            stock_losses(memorised.network, each, draft.tokens) for each in (draft.prompt, without_context)
        )
        return given.sum() - weight * alone.sum()

    rows = run_model(memorised, examples, decoding, scored=False)
    assert len(drafts) == 20
    for index, (example, row) in enumerate(zip(examples, rows, strict=True)):
        own = drafts[5 * index : 5 * index + 5]
        assert len({tuple(draft.tokens) for draft in own}) > 1
        best = min(own, key=partial(cost, example))
        assert row["prediction"] == tokenizer.decode(best.tokens, skip_special_tokens=True).strip()


def test_casting_the_weights_once_changes_neither_the_logits_nor_the_model(memorised):
    network, tokens = memorised.network, torch.arange(5, 25)[None]
    before = dict(network.named_parameters())
    with torch.no_grad(), hardware.autocast(tokens.device, "bf16"):
        expected = network(tokens).logits
        with hardware.weights_cast_once(network):
            assert network.get_output_embeddings().weight.dtype == torch.bfloat16
            assert torch.equal(network(tokens).logits, expected)
    assert all(before[name] is weight for name, weight in network.named_parameters())


def test_an_act_can_be_forced_and_samples_follow_the_seed(memorised):
    def outputs(**settings):
        return model_outputs(memorised, CORPUS, TARGETS, replace(GREEDY, **settings), scored=False)

    assert {row["predicted_act"] for row in outputs(act="question")} == {"question"}
    hot = {"strategy": "sample", "temperature": 5.0}
    assert outputs(**hot) == outputs(**hot) != outputs(**hot, seed=1)


@pytest.mark.parametrize(("architecture", "chat"), [("llama", True), ("gpt2", False), (None, True)])
def test_the_run_folder_is_an_adapter_that_peft_and_transformers_load(tmp_path, architecture, chat):
    base = save_causal_base(tmp_path / "base", architecture=architecture, chat=chat) if architecture else None
    run = tmp_path / "run"
    train(system(base or "scratch:llama", "model.lora_layers=1"), CORPUS, run)
    planner, _ = checkpoints.load_model(run)
    (example,), (row,) = (
        planner.examples(CORPUS, TARGETS[:1]),
        model_outputs(planner, CORPUS, TARGETS[:1], GREEDY),
    )
    name = json.loads((run / "adapter_config.json").read_text())["base_model_name_or_path"]
    plain = AutoModelForCausalLM.from_pretrained(name)
    untuned = stock_losses(plain, example.source, example.target).sum().item()
    for network in (AutoModelForCausalLM.from_pretrained(run), PeftModel.from_pretrained(plain, run)):
        found = stock_losses(network, example.source, example.target).sum().item()
        assert found == pytest.approx(row["nll"], rel=1e-4)
        assert found < untuned - 0.1
    assert AutoTokenizer.from_pretrained(run).get_vocab() == AutoTokenizer.from_pretrained(name).get_vocab()
    with safe_open(run / "model.safetensors", "pt") as file:
        names = list(file.keys())
    assert all(".1." in name for name in names if "lora_" in name)
    assert all("lora_" in name for name in names) == bool(base)


def test_a_stopped_run_resumes_to_the_same_adapter(base, tmp_path, monkeypatch):
    chosen = system(base, "training.checkpoint_seconds=0")
    train(chosen, CORPUS, tmp_path / "whole")
    with monkeypatch.context() as patch:
        kill_at(patch, Stepper, "update", 3)
        with pytest.raises(Killed):
            train(chosen, CORPUS, tmp_path / "stopped")
    train(chosen, CORPUS, tmp_path / "stopped")
    whole, stopped = (
        (tmp_path / name / "adapter_model.safetensors").read_bytes() for name in ("whole", "stopped")
    )
    assert whole == stopped


def test_an_untuned_model_replaces_the_adapter_and_keeps_the_users_files(base, tmp_path):
    train(system(base), CORPUS, tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    train(system(base, "model.lora_rank=0"), CORPUS, tmp_path, overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} - {".lock"} == {"model.safetensors", "notes.txt"}
    planner, _ = checkpoints.load_model(tmp_path)
    (example,), (row,) = (
        planner.examples(CORPUS, TARGETS[:1]),
        model_outputs(planner, CORPUS, TARGETS[:1], GREEDY),
    )
    expected = stock_losses(AutoModelForCausalLM.from_pretrained(base), example.source, example.target).sum()
    assert row["nll"] == pytest.approx(expected.item(), rel=1e-4)


def test_a_checkpoint_follows_a_moved_project_and_refuses_another_base(base, tmp_path, monkeypatch):
    shutil.copytree(base, tmp_path / "old/base")
    monkeypatch.chdir(tmp_path / "old")
    train(system("base"), CORPUS, tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    monkeypatch.chdir((tmp_path / "old").rename(tmp_path / "new"))
    checkpoints.load_model(tmp_path / "run")
    save_causal_base(tmp_path / "new/base", initializer_range=0.1)
    with pytest.raises(InputError, match="missing or has changed"):
        checkpoints.load_model(tmp_path / "run")


def test_what_cannot_work_is_refused_with_a_hint(tmp_path):
    with pytest.raises(InputError, match="has no personas"):
        causal(persona="tag")
    with pytest.raises(InputError, match="has no addressees"):
        causal(demo_corpus(10), discourse="none", addressee="planned")
    with pytest.raises(InputError, match="hints needs an encoder-decoder"):
        causal(hints=True)
    with pytest.raises(InputError, match="persona needs a causal"):
        tiny_planner("t5", persona="tag")
    with pytest.raises(InputError, match="is an encoder"):
        PlannerFamily.create(
            PlannerSettings(str(save_causal_base(tmp_path / "b", architecture="bert"))), CORPUS
        )
    short = save_causal_base(tmp_path / "short", max_position_embeddings=32)
    with pytest.raises(InputError, match="at most 32 tokens"):
        PlannerFamily.create(PlannerSettings(str(short)), CORPUS).examples(CORPUS, TARGETS)
