"""Whole conversations as rated items."""

import re

import numpy as np
import pytest
from scipy import stats

import mpc_eval


@mpc_eval.metric(level="conversation")
def turns(conversation):
    return len(conversation.turns)


def talks(system, size=24):
    """Conversation n has 2 + n % 4 turns, and one more for the system ``new``. Its first turn is the longest."""
    return [
        {
            "id": f"c{n}",
            "turns": [
                {
                    "speaker": ("Ann", "Bo")[turn % 2],
                    "text": f"{system} {n} " + "word " * (0 if turn else n % 7),
                }
                for turn in range(2 + n % 4 + (system == "new"))
            ],
        }
        for n in range(size)
    ]


def rate(study, systems, **options):
    """The rating is the number of turns minus one, and the longer conversation is preferred."""
    study.sheet = mpc_eval.human_sample(
        systems, output=study.folder / "s.csv", criteria="progress", **options
    )
    lines = study.read(study.sheet.path)
    for line in lines:
        lengths = [len(line[name].splitlines()) for name in line if name.startswith("transcript")]
        line[list(line)[-1]] = lengths[0] - 1 if len(lengths) == 1 else "AB"[lengths[0] < lengths[1]]
    return study.save("r.csv", lines)


def test_ratings_of_conversations_are_scored_correlated_and_calibrated(study):
    systems = {name: talks(name) for name in ("old", "new")}
    path = rate(study, systems, n=12, scale="1-5")
    [comparison] = study.score(path).comparisons
    assert (comparison.win, comparison.difference) == (12, pytest.approx(1))

    systems["new"].reverse()
    found = mpc_eval.human_correlate(systems, sheets=path, key=study.sheet.key, metrics=[turns, "length"])
    by_metric = {each.metric: each.pearson for each in found.correlations}
    assert (by_metric["turns"].value, by_metric["turns"].rows) == (pytest.approx(1), 24)
    shown = [line["transcript"].splitlines() for line in study.read(path)]
    mean_lengths = [np.mean([len(turn.split()) - 2 for turn in lines]) for lines in shown]
    assert by_metric["length"].value == pytest.approx(stats.pearsonr(mean_lengths, list(map(len, shown)))[0])
    assert "rated:conversations" in found.signature
    assert "each conversation's score" in " ".join(str(found).split())

    options = {"calibrate_sheets": path, "calibrate_key": study.sheet.key, "metrics": [turns]}
    result = mpc_eval.compare(systems, calibrate={"turns": "progress"}, **options)
    estimates = [system.metrics["turns_calibrated"] for system in result.systems]
    # The regression slope uses the variance of all conversations, so the estimate is close but not exact.
    assert [each.value for each in estimates] == pytest.approx([2.5, 3.5], abs=0.1)
    assert [each.rows for each in estimates] == [24, 24]


def test_two_conversations_are_compared_side_by_side(study):
    systems = {name: talks(name) for name in ("old", "new")}
    path = rate(study, systems, n=10)
    [comparison] = study.score(path).comparisons
    assert (comparison.win, comparison.tie, comparison.lose) == (10, 0, 0)
    for line in study.read(path):
        assert line["transcript A"].split()[3] == line["transcript B"].split()[3]


def test_a_changed_turn_is_detected(study):
    rows = talks("old")
    options = {"sheets": rate(study, rows, scale="1-5"), "key": study.sheet.key, "metrics": "length"}
    rows[3]["turns"][-1]["text"] = "changed"
    with pytest.raises(mpc_eval.InputError, match="not the conversation that was rated"):
        mpc_eval.human_correlate(rows, **options)


def test_conversations_with_the_same_id_stay_apart(study):
    rows = [row | {"id": "same"} for row in talks("old", 8)]
    path = rate(study, rows, scale="1-5")
    [found] = mpc_eval.human_correlate(rows, sheets=path, key=study.sheet.key, metrics=[turns]).correlations
    assert (found.pearson.value, found.pearson.rows) == (pytest.approx(1), 8)


def test_a_field_of_the_conversation_rates_all_its_turns():
    rows = talks("old", 80)
    lengths = [np.mean([len(turn["text"].split()) for turn in row["turns"]]) for row in rows]
    rated = [row | {"people": length} for row, length in zip(rows, lengths, strict=True)]
    [found] = mpc_eval.human_correlate(rated, ratings="people", metrics="length").correlations
    assert (found.pearson.value, found.level) == (pytest.approx(1), "conversation")
    result = mpc_eval.score(rated, metrics="length", calibrate={"length": "people"})
    assert result.systems[0].metrics["length_calibrated"].value == pytest.approx(np.mean(lengths))
    assert "length_calibrated:people+conversations" in result.signature


def test_participation_is_correlated_by_default_and_can_be_calibrated():
    rated = [row | {"people": len(row["turns"]) % 2} for row in talks("old")]  # odd lengths are uneven
    found = {
        each.metric: each.pearson.value
        for each in mpc_eval.human_correlate(rated, ratings="people").correlations
    }
    assert found["participation"] < -0.5
    result = mpc_eval.score(rated, calibrate={"participation": "people"})
    assert result.systems[0].metrics["participation_calibrated"].value == pytest.approx(0.5)


def test_the_criteria_decide_between_turns_and_conversations(study):
    def items(name, systems, **options):
        return mpc_eval.human_sample(systems, output=study.folder / name, scale="1-5", **options).lines

    one, two = talks("old", 4), {name: talks(name, 4) for name in ("old", "new")}
    assert (items("a.html", one), items("b.html", one, criteria="fluency")) == (4, 14)
    assert (items("c.csv", one), items("d.csv", two)) == (14, 8)
    for criteria, message in [
        ("overall", "-c conversation_coherence"),
        ("overall,progress", "separate sample"),
    ]:
        with pytest.raises(mpc_eval.InputError, match=message):
            items("e.csv", two, criteria=criteria)


def test_ratings_of_turns_do_not_calibrate_a_conversation_metric(study):
    rows = talks("old")
    study.sheet = mpc_eval.human_sample(rows, output=study.folder / "s.csv", scale="1-5")
    options = {"calibrate_sheets": study.save("r.csv", study.filled(lambda *_: 3)), "metrics": [turns]}
    with pytest.raises(mpc_eval.InputError, match="rates single replies"):
        mpc_eval.score(rows, calibrate={"turns": "overall"}, calibrate_key=study.sheet.key, **options)


def test_raters_see_cleaned_turns_and_nothing_is_truncated(study):
    rows = talks("old", 2)
    rows[0]["turns"][1]["text"] = "<think>secret</think>Fine."
    rows[1]["turns"] *= 1500
    with pytest.raises(mpc_eval.InputError, match=r"-o rate\.html"):
        rate(study, rows, scale="1-5")
    text = mpc_eval.human_sample(rows, output=study.folder / "s.html", scale="1-5").path.read_text("utf-8")
    assert ("secret" in text, "Fine." in text, len(re.findall('"old 1', text))) == (False, True, 4500)


def test_a_speaker_who_is_named_after_a_system_gives_a_warning(study):
    systems = {"old": talks("old", 2), "llama": talks("new", 2)}
    systems["llama"][0]["turns"][0]["speaker"] = "Llama-bot"
    [warning] = mpc_eval.human_sample(systems, output=study.folder / "s.html", n=2).warnings
    assert "'Llama-bot' reveals this system" in warning
