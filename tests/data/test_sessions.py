"""Splitting a channel at its silences."""

import random
from itertools import pairwise

import pytest

from mpc_eval import InputError
from mpc_eval.data.sessions import MAX_TURNS, gap_seconds, session_starts
from tests.helpers.exports import conversations
from tests.helpers.scorer import system


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("30m", 1800), ("90 s", 90), ("1.5 Hours", 5400), ("1h30min", 5400), ("5mins", 300), ("1d", 86_400)],
)
def test_durations(text, seconds):
    assert gap_seconds(text) == seconds


@pytest.mark.parametrize("text", ["30", "0m", "-5m", "soon", "5ms", "", 30])
def test_a_duration_needs_a_unit(text):
    with pytest.raises(InputError, match="such as 90s, 30m"):
        gap_seconds(text)


@pytest.mark.parametrize("seed", range(5))
def test_sessions_end_at_every_silence_and_are_never_too_long(seed):
    draw, times = random.Random(seed), [0.0]
    for _ in range(3000):
        times.append(times[-1] + (60 if draw.random() < 0.001 else draw.uniform(0, 59)))
    starts = session_starts(times, 59.5)
    silences = {
        position for position in range(1, len(times)) if times[position] - times[position - 1] >= 59.5
    }
    assert silences < set(starts)
    assert all(0 < end - start <= MAX_TURNS for start, end in pairwise([*starts, len(times)]))


def test_our_own_records_are_split_only_on_request():
    turns = [
        {"speaker": "Al", "text": "Tea?", "time": 0},
        {"speaker": "Bo", "text": "Yes.", "time": 7200, "reply_to": 0},
        {"speaker": "Al", "text": "Good.", "reply_to": 1},
    ]
    assert system([{"turns": turns}])["units"] == 1
    assert system([{"turns": turns}], session_gap="2h")["units"] == 2
    _, later = conversations([{"turns": turns}], session_gap="2h")
    assert [(turn.reply_to, turn.addressee) for turn in later.turns] == [(None, "Al"), (0, None)]
