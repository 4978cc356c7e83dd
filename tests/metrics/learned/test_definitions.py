"""Each learned metric against its definition, worked out one text at a time."""

from math import exp, sqrt

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mpc_eval
from mpc_eval.metrics.learned.normalisation import sentences, tidy
from tests.helpers.tiny_models import SIZES, fresh_cache, load, models, save, torch  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("ignore::mpc_eval.EvaluationWarning")

CONTEXT = [["Ann", "Did you see the film?"], ["Bo", "I have two cats."], ["Cy", "We like tea."]]
ROW = {"context": CONTEXT, "speaker": "Bo", "prediction": "Yes, I saw it twice."}


def scores(rows, metric, models):
    table = mpc_eval.score(rows, metrics=metric, models=models, per_row=True, device="cpu").per_row
    return [row[metric] for row in table]


def states(folder, text):
    tokenizer, network = load(folder)
    return network(torch.tensor([tokenizer.encode(text)])).last_hidden_state[0]


def cosine(models, first, second):
    vectors = [states(models["relevance"], text).mean(0) for text in (first, second)]
    return float(torch.cosine_similarity(*vectors, dim=0))


def log_probability(folder, prompt, reply):
    tokenizer, network = load(folder, "AutoModelForCausalLM")
    before, after = (tokenizer.encode(text, add_special_tokens=False) for text in (prompt, " " + reply))
    table = network(torch.tensor([[0, *before, *after]])).logits[0].log_softmax(1)
    return sum(float(table[len(before) + i, token]) for i, token in enumerate(after)), len(after)


def sigmoid(value):
    return 1 / (1 + exp(-value))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("LlamaForCausalLM", SIZES),
        ("GPT2LMHeadModel", {"n_embd": 16, "n_head": 2, "n_layer": 2}),
        ("BloomForCausalLM", {"hidden_size": 16, "n_head": 2, "n_layer": 2}),  # takes no tree
        (
            "GPTNeoForCausalLM",  # its window counts places in the sequence, and not positions
            {
                "hidden_size": 16,
                "num_heads": 2,
                "num_layers": 1,
                "attention_types": [[["local"], 1]],
                "window_size": 40,
            },
        ),
    ],
)
def test_quality_follows_its_recipe(models, tmp_path, kind, settings):
    folder = save(tmp_path / kind, kind, **settings)
    fresh = {"Yes, I saw it twice.": 1, "Yes, I saw a dog.": 1, "We like milk.": 2 / 4, "No no no no.": 3 / 5}
    expected = []
    for reply, share in fresh.items():
        prompt = "C: Did you see the film?\nB: I have two cats.\nA: We like tea.\nB:"
        in_context, tokens = log_probability(folder, prompt, reply)
        gain = (in_context - log_probability(folder, "A: ...\nB:", reply)[0]) / sqrt(tokens)
        topic = max(cosine(models, reply, "We like tea."), 0)
        fit = (2 * sigmoid((gain - 2) / 2) + sigmoid((topic - 0.3) / 0.2)) / 3
        expected.append(100 * fit * sigmoid(in_context / tokens + 7) * share)
    rows = [ROW | {"prediction": reply} for reply in fresh]
    assert scores(rows, "quality", models | {"quality": folder}) == pytest.approx(expected, abs=1e-3)


def test_quality_reads_the_reply_as_following_the_turn_that_it_answers(models):
    later, direct = scores([ROW | {"reply_to": 0}, ROW | {"context": CONTEXT[:1]}], "quality", models)
    assert later == pytest.approx(direct, abs=1e-4)


def test_quality_ignores_tokenisation_and_is_zero_for_an_echo_or_no_words(models):
    replies = ["Yes, I didn't see it.", "yes , i did n't see it", "we like tea", "", "?!"]
    first, second, *rest = scores([ROW | {"prediction": reply} for reply in replies], "quality", models)
    assert first == second > 0
    assert rest == [0, 0, 0]


def test_relevance_is_to_the_answered_turn(models):
    rows = [ROW, ROW | {"reply_to": 1}, ROW | {"addressee": "ann"}, ROW | {"prediction": " "}]
    expected = [100 * cosine(models, ROW["prediction"], CONTEXT[turn][1]) for turn in (2, 1, 0)]
    assert scores(rows, "relevance", models) == pytest.approx([*expected, 0], abs=1e-3)


def test_novelty_is_the_distance_from_the_closest_turn(models):
    closest = max(cosine(models, ROW["prediction"], text) for _, text in CONTEXT)
    rows = [
        ROW,
        ROW | {"prediction": "did you see the film ?"},
        ROW | {"prediction": ""},
        {"prediction": "Hi."},
    ]
    *found, without_context = scores(rows, "novelty", models)
    assert found == pytest.approx([100 * (1 - closest), 0, 0], abs=1e-3)
    assert without_context is None


def test_voice_picks_among_the_participants(models):
    twins = {"Bo": "I have a dog.", "Ann": "I have a dog."}
    rows = [
        ROW | {"prediction": "I have two cats."},
        ROW | {"prediction": "Did you see the film?"},
        ROW | {"prediction": ""},
        {"speaker": "bo", "personas": twins, "prediction": "Hello."},
        ROW | {"speaker": "a stranger"},
    ]
    assert scores(rows, "voice", models) == pytest.approx([100, 0, 100 / 3, 50, None])
    assert scores(rows, "voice_chance", models) == pytest.approx([100 / 3, 100 / 3, 100 / 3, 50, None])


def test_voice_leaves_out_the_answered_turn_of_someone_known_otherwise(models):
    context = [
        ["Ann", "Did you see the film?"],
        ["Bo", "We like tea with milk."],
        ["Ann", "We like tea with milk."],
    ]
    row = {"context": context, "speaker": "Ann", "prediction": "Did you see the film?"}
    assert scores([row], "voice", models) == [100]


def test_consistency_weighs_each_contradiction_by_closeness(models):
    tokenizer, network = load(models["consistency"], "AutoModelForSequenceClassification")

    def expected(*earlier):
        weighed = []
        for statement in earlier:
            logits = network(torch.tensor([tokenizer.encode(statement, "I saw it.")])).logits[0]
            weighed.append(cosine(models, statement, "I saw it.") * float(logits.softmax(0)[1]))
        return 100 * (1 - max(weighed))

    reply = {"prediction": "Yes. I saw it. Did you?"}
    chat = [{"role": "assistant", "content": "We like tea."}, {"role": "user", "content": "I have a dog."}]
    rows = [
        ROW | reply,
        reply | {"persona": ["I have a dog.", "We like tea."]},
        reply | {"context": ["I have two cats.", "We like tea."]},
        reply | {"context": chat},
        ROW | {"prediction": "Did you?"},
        ROW | {"speaker": "a stranger"},
    ]
    cats, tea = expected("I have two cats."), expected("We like tea.")
    both = expected("I have a dog.", "We like tea.")
    assert scores(rows, "consistency", models) == pytest.approx([cats, both, cats, tea, 100, None], abs=1e-3)


def test_bertscore_takes_the_best_reference_for_each_part(models):
    def parts(reply, reference):
        first, second = (states(models["bertscore"], " " + text) for text in (reply, reference))
        cosines = torch.cosine_similarity(first[:, None], second[None], dim=2)
        precision, recall = cosines.amax(1)[1:-1].mean(), cosines.amax(0)[1:-1].mean()
        return [
            100 * float(each) for each in (2 * precision * recall / (precision + recall), precision, recall)
        ]

    reply, references = "I have two cats", ["I have two cats and a dog. We like tea.", "I have"]
    rows = [
        {"prediction": reply, "references": references},
        {"prediction": "", "references": references},
        {"prediction": reply, "references": [""]},
    ]
    table = mpc_eval.score(rows, metrics="bertscore", models=models, per_row=True).per_row
    found = [[row["bertscore" + part] for part in ("", "_precision", "_recall")] for row in table]
    assert found[0] == pytest.approx(list(map(max, *(parts(reply, each) for each in references))), abs=1e-3)
    assert found[1:] == [[0, 0, 0], [0, 0, 0]]


def test_bertscore_knows_a_usual_model_s_layer_in_a_folder_of_any_name(tmp_path):
    folder = save(tmp_path / "mine", "RobertaModel", **SIZES | {"num_hidden_layers": 6})
    tokenizer, network = load(folder)
    first, second = (
        network(torch.tensor([tokenizer.encode(text)]), output_hidden_states=True).hidden_states[5][0]
        for text in (" We like tea", " Yes")
    )
    expected = torch.cosine_similarity(first[1:-1, None], second[None], dim=2).amax(1).mean()
    row = {"prediction": "We like tea", "reference": "Yes"}
    assert scores([row], "bertscore_precision", {"bertscore": folder}) == pytest.approx(
        [100 * float(expected)], abs=1e-3
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("i ' m fine , thanks", "I'm fine, thanks."),
        ("it ’ s $ 5 . i do n't know !", "It's $5. I don't know!"),
        ("Fine as it is (really).", "Fine as it is (really)."),
        (" \n", ""),
        ("a\ud800b", "A?b."),
    ],
)
def test_tidy(text, expected):
    assert tidy(text) == expected


@given(st.text("ai I's.,!?(\n", max_size=30))
def test_sentences_keep_every_letter(text):
    assert list(filter(str.isalpha, "".join(sentences(text)).lower())) == list(
        filter(str.isalpha, text.lower())
    )
