"""The examples and prompts: what they hold, and that they give nothing away."""

from collections import Counter
from itertools import combinations

import pytest
from msgspec.structs import replace

from mpc_eval import InputError
from reference_models.benchmark.context import mentions, positions_in_window, renamed
from reference_models.benchmark.items import Item, Question
from reference_models.benchmark.options import Design
from reference_models.benchmark.prompts import Template
from reference_models.corpora.conversation import Conversation, Corpus, Turn, stable_fraction
from tests.helpers.bench import CORPUS_TASKS, DEMO, lopsided, make_task, prompt, questions

LOPSIDED = lopsided()


def shares_a_topic(options, index):
    return sum(option.split()[0] == options[index].split()[0] for option in options)


BLIND = {
    "first": lambda options, index: -index,
    "last": lambda options, index: index,
    "longest": lambda options, index: len(options[index]),
    "shortest": lambda options, index: -len(options[index]),
    "lowest number": lambda options, index: -sorted(options).index(options[index]),
    "highest number": lambda options, index: options[index],
    "any fixed liking": lambda options, index: stable_fraction(options[index]),
    "shortest of a shared topic": lambda options, index: (
        shares_a_topic(options, index),
        -len(options[index]),
    ),
}


@pytest.mark.parametrize("task", ["speaker", "addressee", "select"])
def test_a_model_that_ignores_the_context_lands_on_chance(task):
    asked = questions(task, LOPSIDED)
    chances = [1 / len(question.options) for question in asked]
    # Speakers keep their numbers through a conversation, whose rows are therefore not independent.
    error = (sum(p * (1 - p) for p in chances) * (1 if task == "select" else 2)) ** 0.5
    for name, liking in BLIND.items():
        picks = [max(range(len(q.options)), key=lambda index, q=q: liking(q.options, index)) for q in asked]
        right = sum(pick == question.item.gold for pick, question in zip(picks, asked, strict=True))
        assert abs(right - sum(chances)) < 3 * error, name


def test_each_candidate_of_a_set_is_the_true_one_once():
    items = make_task("select", LOPSIDED).items
    uses = Counter(frozenset(item.options) for item in items)
    assert sum(count for count in uses.values() if count == 10) > 0.99 * len(items)
    own = [sum(each.conversation is item.target.conversation for each in item.candidates) for item in items]
    assert sum(count > 1 for count in own) > len(items) / 2


@pytest.mark.parametrize("corpus", [DEMO, lopsided(20)], ids=["many repeats", "no repeats"])
def test_distractors_differ_and_are_not_in_view(corpus):
    for item in make_task("select", corpus).items:
        turns = item.target.conversation.turns
        in_view = {turns[position].text for position in positions_in_window(item.target, Design())}
        assert len(set(item.options)) == 10
        assert item.options[item.gold] == item.target.turn.text
        assert not (set(item.options) - {item.target.turn.text}) & in_view


@pytest.mark.parametrize("task", CORPUS_TASKS)
def test_no_prompt_depends_on_a_later_turn_or_on_what_is_asked(task):
    shown = {"structure": "both", "speakers": "anonymous", "persona": "sent", "shots": 1}
    for question in questions(task, examples=4, **shown):
        conversation, position = question.item.target
        hidden = {
            "reply": {"text": "Another reply.", "act": "question"},
            "select": {"text": "Another reply.", "act": "question"},
            "act": {"text": "Another reply.", "act": "question"},
            "addressee": {
                "reply_to": None,
                "act": "question",
                "addressee": question.item.options[:1] and question.item.options[0],
            },
            "speaker": {
                "text": "Another reply.",
                "reply_to": None,
                "speaker": question.item.options[:1] and question.item.options[0],
            },
        }[task]
        turns = [
            *conversation.turns[:position],
            replace(conversation.turns[position], **hidden),
            Turn("Later.", "Zed", 0),
        ]
        changed = [
            replace(each, turns=turns) if each is conversation else each for each in DEMO.conversations
        ]
        again = questions(task, replace(DEMO, conversations=changed), **shown)
        (same,) = [each for each in again if each.item.target.id == question.item.target.id]
        assert prompt(same) == prompt(question)


def test_seeds_change_the_distractors_and_not_the_examples():
    runs = [make_task("select", DEMO, examples=20, seed=seed).items for seed in range(3)]
    for one, other in combinations(runs, 2):
        assert [item.target.id for item in one] == [item.target.id for item in other]
        assert sum(set(a.options) != set(b.options) for a, b in zip(one, other, strict=True)) > 15
    fewer = make_task("select", DEMO, examples=5).items
    assert all(item in runs[0] for item in fewer)


CHAT = Conversation(
    "tap",
    [
        Turn("My tap\ndrips.", "Ann Lee", act="question"),
        Turn("Ann, change the washer.", "Bob", 0, "answer"),
        Turn("Or the tap.", "Cy", 1, "q-elab"),
        Turn("[deleted]"),
        Turn("bob: which one?", "Ann Lee", 1, "question"),
    ],
    "test",
    personas={"Ann Lee": ["NightOwl"], "Bob": ["handy"]},
    meta={"show": "home_help"},
)
SMALL = Corpus("small", [CHAT, replace(CHAT, id="other", split="train")])


def test_what_a_prompt_shows():
    assert prompt(questions("reply", SMALL, structure="both", persona="tag")[-1]).splitlines()[2:] == [
        "About Ann Lee: Night Owl",
        "",
        "#1 Ann Lee (question): My tap drips.",
        "#2 Bob (answer to #1): Ann, change the washer.",
        "#3 Cy (follow-up question to #2): Or the tap.",
        "#4 Someone: [deleted]",
        "#5 Ann Lee (to #2):",
    ]
    assert "About Ann Lee: handy\n" in prompt(questions("reply", SMALL, persona="other")[-1])
    named = questions("reply", SMALL, persona="name", speakers="anonymous")[-1]
    assert f"About {named.names['Ann Lee']}: Ann Lee, from home help\n" in prompt(named)


def test_anonymous_speakers_are_renamed_in_the_text_too():
    question = questions("reply", SMALL, speakers="anonymous")[-1]
    assert not any(name in prompt(question) for name in ("Ann", "Bob", "Cy"))
    assert question.options == [f"{question.names['Bob']}: which one?"]
    assert make_task("reply").parse(question, question.options[0]) == {"prediction": "Bob: which one?"}
    assert renamed("I will, Will. Willow?", {"Will": "X", "[a]+": "Y"}) == "I will, X. Willow?"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("我觉得张三说得对", "我觉得X说得对"),
        ("张三丰和张三都来了", "Y和X都来了"),
        ("我问过Bob了", "我问过Z了"),
        ("민수야 고마워", "W야 고마워"),
        ("@bob and Bobby, or bob", "@Z and Bobby, or bob"),
    ],
)
def test_names_are_found_in_scripts_without_spaces(text, expected):
    assert renamed(text, {"张三": "X", "张三丰": "Y", "Bob": "Z", "민수": "W"}) == expected


def test_anonymous_speakers_hide_chinese_names():
    turns = [Turn("李四你明天来吗", "张三"), Turn("我和张三一起去", "李四", 0)]
    (question,) = questions("reply", Corpus("zh", [Conversation("c", turns, "test")]), speakers="anonymous")
    assert not mentions(prompt(question) + question.options[0], ["张三", "李四"])
    assert make_task("reply").parse(question, question.options[0]) == {"prediction": turns[1].text}


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("#5 Ann Lee (to #2): Which one?", "Which one?"),
        ("**Ann Lee:** Which one?", "Which one?"),
        ("Bob: which one?", "Bob: which one?"),
        ("Which one?\nBob: The red one.\nAnn Lee: Thanks.", "Which one?"),
        ("Which one?\n\n#6 Bob (to #5): The red one.", "Which one?"),
        ("Which one?\nuser_99: hello", "Which one?"),
        (
            "Which one?\nSee https://example.org\nI have two.",
            "Which one?\nSee https://example.org\nI have two.",
        ),
    ],
)
def test_a_reply_loses_its_repeated_cue_and_ends_with_its_turn(text, reply):
    row = make_task("reply").parse(questions("reply", SMALL, structure="links")[-1], text)
    assert (row["prediction"], row.get("answer_text", text)) == (reply, text)


def test_personas_do_not_mark_who_speaks_next():
    assert list(map(prompt, questions("speaker", persona="tag"))) == list(map(prompt, questions("speaker")))


def test_few_shot_examples_never_hold_a_tested_reply():
    with pytest.raises(InputError, match="has 0 examples of reply"):
        questions("reply", SMALL, shots=1)


def test_the_baselines_follow_their_rules():
    def guesses(task):
        return {
            name: rows[-1][f"predicted_{task}"] for name, rows in make_task(task, SMALL).baselines().items()
        }

    assert guesses("speaker").items() >= {"last speaker": "Cy", "last speaker but one": "Bob"}.items()
    assert guesses("addressee").items() >= {"last other speaker": "Cy", "name in the reply": "Bob"}.items()
    items = make_task("speaker", LOPSIDED).items
    rows = make_task("speaker", LOPSIDED).baselines()
    right = {
        name: sum(
            row["predicted_speaker"] == item.target.turn.speaker for row, item in zip(own, items, strict=True)
        )
        for name, own in rows.items()
    }
    assert abs(right["chance"] - sum(1 / len(item.options) for item in items)) <= 0.5
    assert right["most frequent"] == max(right.values())
    items = make_task("select", LOPSIDED, examples=20).items
    for item, row in zip(
        items, make_task("select", LOPSIDED, examples=20).baselines()["word overlap"], strict=True
    ):
        best = row["candidate_scores"].index(max(row["candidate_scores"]))
        assert item.candidates[best].conversation is item.target.conversation


def parsed(task, options, text):
    return make_task(task).parse(Question(Item("", None, None, tuple(options)), options), text)


ACTS = ["answer", "question", "clarification question"]
PEOPLE = ["Speaker 12", "Speaker 37"]


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        (ACTS, "**Question**.", "question"),
        (ACTS, "Answer: clarification_question", "clarification question"),
        (ACTS, "Answer:\nquestion", "question"),
        (ACTS, "Answer", "answer"),
        (ACTS, "The answer is: question", "question"),
        (ACTS, "My answer is an answer.", "answer"),
        (ACTS, "That is the correct answer, I think.", None),
        (ACTS, "question\n\nBecause no answer came.", "question"),
        (ACTS, "A question or an answer?\nFinal answer: question", "question"),
        (ACTS, "a question or an answer", None),
        (ACTS, "", None),
        (PEOPLE, "Speaker 90 answers speaker37.", "Speaker 37"),
        (PEOPLE, "12", "Speaker 12"),
        (PEOPLE, "Speaker 120", None),
    ],
)
def test_reading_a_choice(options, text, expected):
    row = parsed("act", options, text)
    assert (row["predicted_act"], row["readable"]) == (expected, expected is not None)


@pytest.mark.parametrize(
    ("text", "scores"),
    [
        ("3, 1, 4, 2", [3, 1, 4, 2]),
        ("Of the 4, I rank them [2 > 2 > 9 > 1]", [3, 4, 0, 0]),
        ("Candidate 3.", [0, 0, 4, 0]),
        ("1. Candidate 3\n2. Candidate 1", [0, 0, 0, 0]),
        ("3\n1\n", [3, 0, 4, 0]),
        ("Either 1 or 2", [0, 0, 0, 0]),
    ],
)
def test_reading_a_ranking(text, scores):
    row = parsed("select", list("abcd"), text)
    assert (row["candidate_scores"], row["readable"]) == (scores, any(scores))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ reply }}", "'reply' is undefined. The variables are: turns"),
        ("{{ turns.__class__.mro() }}", "unsafe"),
        ("\n{% if %}", "line 2"),
    ],
)
def test_a_faulty_template_is_named(tmp_path, source, message):
    (tmp_path / "mine.jinja").write_text(source)
    with pytest.raises(InputError, match=f"mine.jinja.*{message}"):
        Template.read(tmp_path / "mine.jinja").render({"turns": []})
