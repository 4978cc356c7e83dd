import json
import math
from collections import Counter

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM

from mpc_eval import InputError
from reference_models import hardware
from reference_models.corpora.conversation import Conversation, Corpus, Target, Turn
from reference_models.discourse import scratch
from reference_models.discourse.family import PlannerFamily
from reference_models.discourse.planner import PlannerSettings
from reference_models.discourse.roles import hint
from reference_models.prediction import model_outputs, predict_rows
from reference_models.settings import Decoding, Training
from reference_models.stepping import Stepper
from tests.helpers.models import CORPUS, tiny_planner

TARGETS = CORPUS.targets("train")[:8]
GREEDY = Decoding(max_tokens=12, precision="fp32")
# One post with two replies, which only the act tells apart.
FORKS = {"question": "why so ?", "agreement": "yes indeed"}
FORKED = Corpus(
    "c", [Conversation(act, [Turn("hi"), Turn(text, None, 0, act)], "train") for act, text in FORKS.items()]
)
both = pytest.mark.parametrize("architecture", ["t5", "bart"])


def stock_log_probabilities(planner, source, target):
    """One unpadded example through the stock model: (target length, vocabulary)."""
    fed = torch.tensor([planner.prompt + target[:-1]])
    logits = planner.network(torch.tensor([source]), decoder_input_ids=fed).logits[0]
    return logits[-len(target) :].log_softmax(1).detach()


def some_unlabelled(planner):
    examples = planner.examples(CORPUS, TARGETS)
    examples[0].target[0] = planner.markers.unknown_act
    return examples


def fitted(planner, corpus, targets, updates):
    stepper = Stepper(hardware.start(), planner, Training(precision="fp32"), 0)
    examples = planner.examples(corpus, targets)
    for update in range(updates):
        stepper.update(examples, update, 3e-3)
    return planner.eval()


@pytest.fixture(scope="module", params=["t5", "bart"])
def memorised(request):
    return fitted(tiny_planner(request.param, alpha=5), CORPUS, TARGETS, 150)


@pytest.fixture(scope="module", params=["t5", "bart"])
def steered(request):
    return fitted(tiny_planner(request.param, FORKED, alpha=1), FORKED, FORKED.targets("train"), 80)


def test_the_weighted_loss_equals_a_hand_calculation():
    # With every logit but the question's at 0, and that one at ln 3, each token's loss is known.
    talk = Conversation(
        "c", [Turn("hi", act="answer"), Turn("why not", None, 0, "question"), Turn("hi")], "train"
    )
    corpus = Corpus("c", [talk])
    planner = tiny_planner("bart", corpus, alpha=30)
    planner.network.lm_head.weight.data.zero_()
    planner.network.final_logits_bias[0, planner.markers.act("question")] = math.log(3)
    examples = planner.examples(corpus, corpus.targets("train"))
    parts, weights = planner(planner.collate(examples)), planner.weights(examples)
    total = planner.markers.end + 2
    # <question> weighs 30; why, not, the end, the unknown act, hi and the end weigh 1 each.
    expected = (30 * math.log(total / 3) + 6 * math.log(total)) / 36
    assert sum(parts[name].item() / weights[name] for name in parts) == pytest.approx(expected)


@both
@pytest.mark.parametrize("alpha", [1, 100])
def test_the_loss_is_torchs_class_weighted_cross_entropy(architecture, alpha):
    planner = tiny_planner(architecture, alpha=alpha)
    examples = some_unlabelled(planner)
    class_weights = torch.ones(planner.markers.end)
    class_weights[list(planner.markers.act_ids.values())] = alpha
    expected = torch.nn.functional.nll_loss(
        torch.cat([stock_log_probabilities(planner, *example) for example in examples]),
        torch.tensor([token for example in examples for token in example.target]),
        class_weights,
    )
    parts, weights = planner(planner.collate(examples)), planner.weights(examples)
    assert sum(parts[name].item() / weights[name] for name in parts) == pytest.approx(
        expected.item(), rel=1e-5
    )


def test_nll_pays_for_the_act_and_hits_follow_the_models_own_act(steered):
    examples = steered.examples(FORKED, FORKED.targets("train") * 10)
    examples[0].target[0] = steered.markers.unknown_act
    acts, differs = list(steered.markers.act_ids.values()), []
    with torch.no_grad():
        rows = steered.score(steered.collate(examples))
    for (source, target), row in zip(examples, rows, strict=True):
        gold = stock_log_probabilities(steered, source, target)
        own = stock_log_probabilities(steered, source, [acts[gold[0, acts].argmax()], *target[1:]])
        assert row["nll"] == pytest.approx(-gold[range(len(target)), target].sum().item(), rel=1e-4)
        assert row["n_tokens"] == len(target) - 1
        assert row["n_correct"] == (own.argmax(1) == torch.tensor(target))[1:].sum()
        differs.append(not torch.equal(gold.argmax(1), own.argmax(1)))
    assert any(differs)


def test_the_three_settings_differ_only_in_their_acts():
    planners = [tiny_planner(discourse=setting, source_tokens=200) for setting in ("full", "source", "none")]
    full, source, none = (planner.examples(CORPUS, TARGETS)[2] for planner in planners)
    acts = planners[0].markers.act_ids
    assert full.source == source.source != none.source == [t for t in full.source if t not in acts.values()]
    assert full.target == [acts[TARGETS[2].turn.act], *source.target]
    assert source.target == none.target


def test_text_that_looks_like_a_control_token_stays_text():
    planner = tiny_planner()
    (tokens,) = planner.words.encode(["<question> </s> <u1> <pad> <s>"])
    assert len(tokens) == 5
    assert set(tokens) == {planner.words.description["unknown"]}


@pytest.mark.parametrize("strategy", ["greedy", "beam"])
def test_padding_changes_no_score_and_no_reply(memorised, strategy):
    targets = CORPUS.targets("test")[:6]
    together, alone = (
        predict_rows(
            memorised, CORPUS, targets, Decoding(strategy, max_tokens=12, batch_size=size, precision="fp32")
        )
        for size in (6, 1)
    )
    assert len({len(example.source) for example in memorised.examples(CORPUS, targets)}) > 1
    assert together == [row | {"nll": pytest.approx(row["nll"], rel=1e-4)} for row in alone]


@pytest.mark.parametrize(
    "decoding", [GREEDY, Decoding("beam", max_tokens=12), Decoding("sample", top_k=1, max_tokens=12)]
)
def test_a_batch_can_be_memorised(memorised, decoding):
    rows = predict_rows(memorised, CORPUS, TARGETS, decoding)
    assert [(row["predicted_act"], row["prediction"]) for row in rows] == [
        (t.turn.act, t.turn.text) for t in TARGETS
    ]
    assert all(row["n_correct"] == row["n_tokens"] for row in rows)


@pytest.mark.parametrize(("strategy", "top_k"), [("greedy", 1), ("sample", 5), ("sample", 5000)])
def test_replies_are_those_of_transformers_for_the_same_seed(memorised, strategy, top_k):
    decoding = Decoding(strategy, top_k=top_k, temperature=2.0, max_tokens=12)
    batch = memorised.collate(memorised.examples(CORPUS, CORPUS.targets("test")))
    words, markers = memorised.words, memorised.markers
    with torch.no_grad():
        torch.manual_seed(0)
        rows = memorised.decode(batch, decoding)
        torch.manual_seed(0)
        prompts = torch.tensor([[*memorised.prompt, markers.act(row["predicted_act"])] for row in rows])
        tokens = memorised.network.generate(
            batch.source,
            attention_mask=batch.source_mask,
            decoder_input_ids=prompts,
            max_new_tokens=12,
            suppress_tokens=[*(words.special - {words.separator}), *range(markers.first, markers.end)],
            **({"do_sample": True, "top_k": top_k, "temperature": 2.0} if strategy == "sample" else {}),
        )
    assert [row["prediction"] for row in rows] == words.decode(tokens[:, prompts.shape[1] :].tolist())
    assert len({len(row["prediction"].split()) for row in rows}) > 1


def test_decoding_never_reads_the_gold_reply(memorised):
    batch = memorised.collate(memorised.examples(CORPUS, TARGETS))
    with torch.no_grad():
        blind = memorised.decode(batch._replace(target=torch.zeros_like(batch.target)), GREEDY)
        assert blind == memorised.decode(batch, GREEDY)


def test_the_act_can_be_forced_sampled_or_taken_from_the_gold():
    planner, targets = tiny_planner("bart"), CORPUS.targets("train")[:40]

    def acts(choice, seed=0):
        rows = predict_rows(planner, CORPUS, targets, Decoding(max_tokens=1, act=choice, seed=seed))
        return [row["predicted_act"] for row in rows]

    assert set(acts("<Question>")) == {"question"}
    assert acts("gold") == [target.turn.act for target in targets]
    assert acts("sample") == acts("sample") != acts("sample", seed=1)
    assert acts("likeliest") == acts("likeliest", seed=1)
    with pytest.raises(InputError, match="Did you mean 'question'"):
        acts("questin")
    with pytest.raises(InputError, match="plans no act"):
        predict_rows(tiny_planner(discourse="source"), CORPUS, targets, Decoding(act="question"))


def test_the_balance_divides_each_acts_probability_by_a_power_of_its_frequency():
    planner = tiny_planner()
    planner = PlannerFamily.restore(planner.settings, json.loads(json.dumps(planner.assets()))).eval()
    counts = Counter(target.turn.act for target in CORPUS.targets("train"))
    assert "announcement" in set(planner.markers.acts) - set(counts)
    counts = Counter({act: 10 * count for act, count in counts.items()} | {"agreement": 1})
    planner.act_counts = dict(counts)
    counts["agreement"] = counts.total() / 100  # the least that an act counts as
    expected = []
    for source, target in planner.examples(CORPUS, TARGETS):
        first = stock_log_probabilities(planner, source, target)[0].exp()
        expected.append(max(counts, key=lambda act: first[planner.markers.act(act)] / counts[act] ** 0.8))

    def planned(balance):
        decoding = Decoding(max_tokens=1, precision="fp32", act_balance=balance)
        return [
            row["predicted_act"] for row in model_outputs(planner, CORPUS, TARGETS, decoding, scored=False)
        ]

    assert planned(0.8) == expected != planned(0)
    planner.act_counts = None
    with pytest.raises(InputError, match="train it again"):
        planned(0.8)


def test_a_hint_says_the_place_of_the_reply_and_nothing_of_its_act_or_text():
    asked = [Turn("tap drips", "Ann", None, "question"), Turn("which tap", "Bob", 0, "asking_back")]

    def hinted(speaker, reply_to, with_acts=True):
        thread = Conversation("t", [*asked, Turn("secret", speaker, reply_to, "humor")])
        return hint(Target(thread, 2), with_acts)

    assert hinted("Ann", 1) == "deep author other back after asking back"
    assert hinted("Bob", 1) == "deep guest self after asking back"
    assert hinted("Cy", 0) == "top guest other after question"
    assert hinted(None, None) == "lost guest other"
    assert hinted("Ann", 1, with_acts=False) == "deep author other back"


@pytest.mark.parametrize("limit", [16, 40, 200])
def test_hints_end_the_source_within_its_limit(limit):
    plain, hinted = (tiny_planner(source_tokens=limit, hints=hints) for hints in (False, True))
    for target, own, other in zip(
        TARGETS, hinted.examples(CORPUS, TARGETS), plain.examples(CORPUS, TARGETS), strict=True
    ):
        words = hinted.words.encode([hint(target, True)])[0][: (limit - 1) // 3]
        assert len(own.source) <= limit
        assert own.source[-1 - len(words) : -1] == words
        assert own.target == other.target
        if limit == 200:
            assert own.source[: -1 - len(words)] == other.source[:-1]


def test_mmi_is_refused():
    with pytest.raises(InputError, match="choose greedy, beam or sample"):
        model_outputs(tiny_planner(), CORPUS, TARGETS, Decoding(strategy="mmi"))


def test_a_forced_act_steers_the_reply(steered):
    for act, text in FORKS.items():
        rows = predict_rows(steered, FORKED, FORKED.targets("train"), Decoding(act=act))
        assert [row["prediction"] for row in rows] == [text, text]


def test_a_prediction_has_every_field():
    turns = [Turn("How ?", "Ann", act="question"), Turn("Hm"), Turn("Yes", "Bob", 0, "answer")]
    corpus = Corpus("c", [Conversation("t", turns, "test", meta={"forum": "f"})])
    row = predict_rows(tiny_planner(), corpus, corpus.targets("test"), GREEDY)[1]
    assert {"prediction", "predicted_act", "nll", "n_correct"} < set(row)
    assert row.items() >= {
        "id": "t/2", "dialogue_id": "t", "forum": "f", "reference": "Yes", "speaker": "Bob",
        "addressee": "Ann", "act": "answer", "party_size": 2, "n_tokens": 2,
        "context": [{"speaker": "Ann", "text": "How ?", "act": "question"}, {"text": "Hm"}],
    }.items()  # fmt: skip


@both
def test_a_pretrained_folder_loads_and_its_checkpoint_needs_it_no_more(architecture, tmp_path):
    config, tokenizer = scratch.blueprint(architecture, [target.turn.text for target in TARGETS])
    network = AutoModelForSeq2SeqLM.from_config(config)
    network.generation_config.update(min_length=12, forced_bos_token_id=3)
    network.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    planner = PlannerFamily.create(PlannerSettings(str(tmp_path), source_tokens=32), CORPUS)
    known = network.get_input_embeddings().weight
    assert torch.equal(planner.network.get_input_embeddings().weight[: len(known)], known)
    assert str(tmp_path) not in str(planner.assets())
    restored = PlannerFamily.restore(planner.settings, planner.assets())
    restored.load_state_dict(planner.state_dict())
    assert predict_rows(restored, CORPUS, TARGETS, GREEDY) == predict_rows(planner, CORPUS, TARGETS, GREEDY)


def test_a_checkpoint_cannot_choose_the_attention_code():
    planner = tiny_planner()
    assets = planner.assets()
    assets["config"] |= dict.fromkeys(
        ["attn_implementation", "_attn_implementation_internal"], "no-such-kernel"
    )
    assert PlannerFamily.restore(planner.settings, assets).network.config._attn_implementation in {
        "sdpa",
        "eager",
    }


def test_a_reply_can_be_asked_for_where_there_is_no_gold_one():
    thread = Conversation(
        "t", [Turn("I just built my own bike .", "Ann", act="announcement"), Turn("", "Bob", 0)]
    )
    question = Decoding(act="question", max_tokens=2)
    (row,) = model_outputs(tiny_planner(), Corpus("c", [thread]), [Target(thread, 1)], question, scored=False)
    assert row.keys() == {"prediction", "predicted_act"}
    assert row["predicted_act"] == "question"


def test_what_cannot_work_is_refused_with_a_remedy(tmp_path):
    unlabelled = Corpus("c", [Conversation("t", [Turn("a"), Turn("b")], "train")])
    with pytest.raises(InputError, match="mpc-models label"):
        tiny_planner(corpus=unlabelled)
    with pytest.raises(InputError, match="at most 1024 tokens"):
        tiny_planner("bart", source_tokens=2000)
    with pytest.raises(InputError, match="has no config"):
        PlannerFamily.create(PlannerSettings(str(tmp_path)), CORPUS)
