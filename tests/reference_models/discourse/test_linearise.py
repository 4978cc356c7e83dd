from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from reference_models.corpora.conversation import Turn
from reference_models.discourse.linearise import Lineariser, Markers

SEP = 1
MARKERS = Markers(first=10_000, acts=("answer", "question"), turns=6)
NAMES = {SEP: "|", MARKERS.unknown_act: "<?>", MARKERS.start: "<start>"}
NAMES |= {index: f"<{act}>" for act, index in MARKERS.act_ids.items()}
NAMES |= {MARKERS.utterance(n): f"<u{n + 1}>" for n in range(6)}
NAMES |= {MARKERS.speaker(n): f"<s{n + 1}>" for n in range(7)}

THREAD = [
    Turn("a b c d", "Ann", None, "question"),
    Turn("e f", "Bob", 0, "answer"),
    Turn("g h", None, 0, None),
    Turn("i j k", None, 1, "question"),
    Turn("x y z", "Ann", 3, "answer"),
]


def shown(turns, limit=200, with_acts=True):
    texts = [[ord(word) for word in turn.text.split()] for turn in turns]
    tokens = Lineariser(MARKERS, SEP, limit, with_acts).source(turns, texts, len(turns) - 1)
    return " ".join(NAMES.get(token) or chr(token) for token in tokens)


def test_a_thread_that_fits_has_the_papers_form():
    assert shown(THREAD) == (
        "<u1> <s1> <question> <start> a b c d | <u2> <s2> <answer> <u1> e f | <u3> <s3> <?> <u1> g h | "
        "<u4> <s4> <question> <u2> i j k | <s1> <u4> i j k"
    )


def test_without_discourse_only_the_acts_go():
    assert shown(THREAD[:2], with_acts=False) == "<u1> <s1> <start> a b c d | <s2> <u1> a b c d"


def test_turns_off_the_reply_chain_go_first_then_the_parents_copy_then_old_turns():
    head = "<u1> <s1> <question> <start> a b c d | <u2> <s2> <answer> <u1> e f | <u3> <s3> <question> <u2>"
    assert shown(THREAD, limit=29) == f"{head} i j k | <s1> <u3> i j k"
    assert shown(THREAD, limit=26) == f"{head} | <s1> <u3> i j k"
    assert shown(THREAD, limit=13) == "<u1> <s1> <question> <start> i j k | <s2> <u1> i j k"


def test_a_reply_without_a_parent_keeps_the_latest_turns():
    turns = [Turn("a b", "Ann"), Turn("c d e f g h i j", "Bob"), Turn("z", "Ann")]
    assert shown(turns, limit=13) == "<u1> <s1> <?> <start> c d e f g h | <s2> <start>"


@st.composite
def threads(draw):
    turns, texts = [], []
    for position in range(draw(st.integers(2, 14))):
        parent = draw(st.none() | st.integers(max(0, position - 3), position - 1)) if position else None
        speaker, act = (
            draw(st.sampled_from([None, *"ABCDEFGH"])),
            draw(st.sampled_from([None, *MARKERS.acts])),
        )
        turns.append(Turn("", speaker, parent, act))
        texts.append([100 * (position + 1) + offset for offset in range(draw(st.integers(0, 40)))])
    return turns, texts, draw(st.integers(1, len(turns) - 1))


@given(threads(), st.integers(14, 300), st.booleans())
def test_the_cue_survives_any_truncation(thread, limit, with_acts):
    turns, texts, position = thread
    tokens = Lineariser(MARKERS, SEP, limit, with_acts).source(turns, texts, position)
    assert len(tokens) <= limit
    assert max(tokens) < MARKERS.end
    cut = len(tokens) - tokens[::-1].index(SEP)
    history, (speaker, answered, *text) = tokens[:cut], tokens[cut:]
    assert NAMES[speaker].startswith("<s")
    if (parent := turns[position].reply_to) is None:
        assert (answered, text) == (MARKERS.start, [])
        return
    assert text == texts[parent][: len(text)]
    assert len(text) >= min(len(texts[parent]), (limit - 2) // 4 - 1)
    # The id in the cue is that of the parent's own turn in the history.
    own = history[history.index(answered) :]
    assert {token // 100 for token in own[: own.index(SEP)] if token < MARKERS.first} <= {parent + 1}
    if turns[parent].speaker and turns[position].speaker:
        assert (own[1] == speaker) == (turns[parent].speaker == turns[position].speaker)


@given(threads(), st.integers(14, 300))
def test_neither_the_gold_act_nor_the_reply_nor_later_turns_reach_the_source(thread, limit):
    turns, texts, position = thread
    lineariser = Lineariser(MARKERS, SEP, limit, with_acts=True)
    blinded = [*turns[:position], replace(turns[position], act=None, text="other")]
    assert lineariser.source(turns, texts, position) == lineariser.source(blinded, texts[:position], position)
