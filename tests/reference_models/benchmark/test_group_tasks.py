"""``timing``, ``attribution`` and ``converse``: an oracle scores 100, and no shortcut beats chance."""

import re
from collections import Counter
from statistics import fmean

import pytest
from msgspec.structs import replace

import reference_models
from reference_models.benchmark.items import Style
from reference_models.corpora.conversation import Conversation, Corpus, Turn, stable_fraction
from tests.helpers.bench import DEMO, lopsided, make_task, oracle, prompt, questions
from tests.helpers.commands import mpc_models, read_rows

LOPSIDED = lopsided(40)


@pytest.mark.parametrize("corpus", [None, DEMO], ids=["generated", "corpus"])
def test_timing_is_100_for_an_oracle_and_50_for_agents_that_ignore_the_conversation(corpus):
    agents = {
        "oracle": oracle(make_task("timing", corpus, examples=80)),
        "always": lambda turns, speaker: "Hello!",
        "parrot": lambda turns, speaker: "\n".join(f"{turn.speaker}: {turn.text}" for turn in turns),
        "never": lambda turns, speaker: None,
    }
    board = reference_models.bench(agents, corpus=corpus, tasks="timing", examples=80)
    found = {name: list(board.scores(name).values()) for name in agents}
    assert found == {
        "oracle": [100, 0, 0],
        "always": [50, 100, 0],
        "parrot": [50, 100, 0],
        "never": [50, 0, 100],
    }
    assert max(system.metrics["timing_accuracy"].value for system in board.systems if system.floor) < 80


def test_timing_examples_are_balanced_and_follow_the_real_next_speaker():
    items = make_task("timing", LOPSIDED, examples=100).items
    assert Counter(item.gold for item in items) == {0: 50, 1: 50}
    assert make_task("timing", LOPSIDED, examples=10).items == items[:10]
    for item in items:
        assert item.target.context(1)[0].speaker != item.speaker
        assert item.gold == (item.target.turn.speaker == item.speaker)


@pytest.mark.parametrize("style", [Style.LIKELIHOOD, Style.TEXT, Style.TURNS])
def test_a_timing_prompt_shows_nothing_of_the_next_turn(style):
    shown = {"style": style, "structure": "both", "speakers": "anonymous"}
    for question in questions("timing", LOPSIDED, examples=40, **shown):
        assert "(to #" not in prompt(question).splitlines()[-1]
        assert len(question.names) == len({question.speaker, *(turn.speaker for turn in question.turns)})
        assert question.item.target.turn.text not in [turn.text for turn in question.turns]


def test_answering_when_named_scores_about_64_on_irc(data, tmp_path):
    mpc_models("prepare", "irc-disentanglement", data / "irc-disentanglement", "-o", tmp_path / "irc.jsonl")
    board = reference_models.bench(lambda turns, speaker: None, corpus=tmp_path / "irc.jsonl", tasks="timing")
    assert board.scores("floor: when named")["timing_accuracy"] == pytest.approx(64, abs=3)


def test_timing_says_whom_the_last_turn_names():
    lines = [
        "Ann: hi",
        "Bob: hello",
        "Cy: Ann, are you there?",
        "Ann: yes",
        "Cy: @bob and you?",
        "Bob: yes",
        "Cy: good",
    ]
    turns = [Turn(line.split(": ")[1], line.split(": ")[0]) for line in lines]
    corpus = Corpus("c", [Conversation(f"c{n}", turns, "test") for n in range(20)])
    cases = {
        (i.target.position, i.fields["case"], i.gold) for i in make_task("timing", corpus, agent="Ann").items
    }
    assert cases == {
        (2, "nobody is named", 0),
        (3, "named", 1),
        (5, "another is named", 0),
        (6, "nobody is named", 0),
    }


def mentioned(item):
    """The options in the order of their mentions."""
    return [
        word
        for turn in item.target.context()
        for word in re.findall(r"\w+", turn.text)
        if word in item.options
    ]


def careful_reader(turns, speaker):
    """An agent that solves attribution from the text alone."""
    subject = re.search(r"(?:is|does) (\w+)", turns[-1].text)[1]
    said = [
        t.text for t in turns if t.speaker == subject and not re.search("good|Nice|Good|Noted|fun", t.text)
    ][-1]
    return re.sub(r"not \w+", "", said)


def test_attribution_is_100_for_a_careful_reader_and_chance_for_a_guesser(tmp_path):
    options = {repr(q.turns): q.options for q in questions("attribution", style=Style.TURNS)}

    def guesser(turns, speaker):
        return min(options[repr(turns)], key=stable_fraction)

    board = reference_models.bench(careful_reader, guesser, tasks="attribution", out=tmp_path)
    assert board.scores() == {"attribution_accuracy": 100}
    chance, estimate = (
        fmean(100 / size for size in range(3, 13)),
        board.systems[1].metrics["attribution_accuracy"],
    )
    assert estimate.low < chance < estimate.high
    assert list(board.tasks["attribution"].systems[0].slices["party_size"]) == list(map(str, range(3, 13)))
    assert (tmp_path / "tables/attribution.png").read_bytes().startswith(b"\x89PNG")


def _after_asker(item, words):
    own = [t.text for t in item.target.context()[:-1] if t.speaker == item.target.context(1)[0].speaker]
    return next(word for word in reversed(words) if word in " ".join(own))


SHORTCUTS = {
    **{f"mention {n}": lambda item, words, n=n: words[n % len(words)] for n in range(-4, 4)},
    "middle mention": lambda item, words: words[len(words) // 2],
    "most frequent": lambda item, words: max(words, key=words.count),
    "least frequent": lambda item, words: min(words, key=words.count),
    "latest of the least frequent": lambda item, words: min(reversed(words), key=words.count),
    "first option": lambda item, words: item.options[0],
    "longest": lambda item, words: max(words, key=len),
    "the asker's own": _after_asker,
}


def test_no_rule_of_position_or_frequency_beats_chance_in_attribution():
    items = make_task("attribution", examples=3000).items
    for size in range(3, 13):
        own = [(item, mentioned(item)) for item in items if item.fields["party_size"] == size]
        for name, rule in SHORTCUTS.items():
            accuracy = fmean(rule(item, words) == item.options[item.gold] for item, words in own)
            assert accuracy < 1 / size + 0.10, (name, size)


def test_seeds_change_the_generated_chats_and_are_runs_of_one_test():
    for task in ("timing", "attribution"):
        first, second = (questions(task, seed=seed, examples=20) for seed in (0, 1))
        assert not set(map(prompt, first)) & set(map(prompt, second))
        assert list(map(prompt, questions(task, examples=5))) == list(map(prompt, first[:5]))
    board = reference_models.bench(careful_reader, tasks="attribution", seed=[0, 1], examples=20, agent="Kim")
    assert board.systems[0].metrics["attribution_accuracy"].sd == 0


def test_converse_follows_the_real_speakers_and_shows_the_agents_own_turns(tmp_path):
    calls = []

    def counting(turns, speaker):
        calls.append([turn.text for turn in turns])
        return None if len(calls) == 2 else f"turn {len(calls)}"

    reference_models.bench(counting, corpus=DEMO, tasks="converse", examples=1, new_turns=4, out=tmp_path)
    (row,), (people,) = (
        read_rows(tmp_path / f"{name}/converse.jsonl") for name in ("counting", "floor-people")
    )
    assert [turn["speaker"] for turn in row["turns"]] == [turn["speaker"] for turn in people["turns"]]
    assert [turn["text"] for turn in row["turns"]] == ["turn 1", "", "turn 3", "turn 4"]
    assert calls[-1] == [*(turn["text"] for turn in row["context"][-3:]), "turn 1", "turn 3"]


def test_converse_equals_the_people_for_an_oracle_and_exposes_agents_that_ignore_the_conversation():
    def numbered(each):
        return replace(
            each, turns=[replace(t, text=f"{t.text} {each.id}/{n}") for n, t in enumerate(each.turns)]
        )

    corpus = replace(DEMO, conversations=list(map(numbered, DEMO.conversations)))
    following = {target.context(1)[0].text: target.turn.text for target in corpus.targets("test")}
    agents = {
        "oracle": lambda turns, speaker: following[turns[-1].text],
        "constant": lambda turns, speaker: (
            "Exactly! That is a very good point, and I could not agree with you more."
        ),
        "playwright": lambda turns, speaker: f"Let me see.\n{turns[-1].speaker}: Thank you so much.",
    }
    board = reference_models.bench(agents, corpus=corpus, tasks="converse")
    assert board.scores("oracle") == board.scores("floor: people")
    assert (board.scores("constant")["echo"], board.scores("constant")["agreement_rate"]) == pytest.approx(
        (500 / 6, 100)
    )
    worse = {(test.system, test.metric) for test in board.comparisons if test.verdict == "worse"}
    assert {("constant", "echo"), ("playwright", "impersonation")} <= worse
