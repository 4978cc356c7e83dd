import json
from pathlib import Path

import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer
from scipy import stats

import mpc_eval
from benchmarks.experiments.human_ratings import usr


def rouge(row):
    return RougeScorer(["rouge1"]).score(row["reference"], row["prediction"])["rouge1"].fmeasure


def both(found):
    return found.pearson.value, found.spearman.value


def expected(scores, ratings):
    return pytest.approx(
        (stats.pearsonr(scores, ratings).statistic, stats.spearmanr(scores, ratings).statistic)
    )


@pytest.mark.parametrize(
    ("corpus", "rouge_l", "bleu"),
    [("tc", (0.275, 0.287), (0.216, 0.296)), ("pc", (0.066, 0.038), (0.135, 0.090))],
)
def test_the_published_usr_correlations(cli, data, corpus, rouge_l, bleu):
    Path("usr.json").write_text(json.dumps(usr(data, corpus)))
    command = (
        "human correlate usr.json --ratings rating --profile coco --tokenize none -m rougeL,bleu4 -f json"
    )
    found = json.loads(cli(*command.split()).stdout)["correlations"]
    figures = [(round(each["pearson"]["value"], 3), round(each["spearman"]["value"], 3)) for each in found]
    assert figures == [rouge_l, bleu]


@pytest.mark.parametrize(
    "spelt",
    [
        lambda mean: mean,
        lambda mean: [mean - 1, None, mean + 1],
        lambda mean: {"ann": mean - 2, "bo": mean + 2},
        lambda mean: str([mean, mean]),
        lambda mean: f"{mean},0",
    ],
)
def test_ratings_in_a_field_are_pooled_over_systems(study, spelt):
    rows = study.rows("old", 30) + study.rows("new", 20)
    means = [int(n % 5 + n % 3) for n in range(50)]
    rated = [row | {"human": {"Fit": spelt(mean)}} for row, mean in zip(rows, means, strict=True)]
    systems = {"old": [*rated[:30], rows[0] | {"id": "unrated"}], "new": rated[30:]}
    [found] = mpc_eval.human_correlate(systems, ratings="human.Fit", metrics="rouge1").correlations
    assert both(found) == expected(list(map(rouge, rows)), means)
    assert found.pearson.rows == 50


def test_more_replies_to_the_same_contexts_do_not_narrow_the_interval():
    rows = [
        {"prediction": "a " * (n % 4 + 1), "reference": f"a a a {n}", "fit": n % 4 + n % 3} for n in range(30)
    ]
    twice, often = (
        mpc_eval.human_correlate(dict.fromkeys(names, rows), ratings="fit", metrics="rouge1").correlations[0]
        for names in ("xy", "uvwxyz")
    )
    assert (often.pearson.low, often.spearman.high) == pytest.approx((twice.pearson.low, twice.spearman.high))


def test_ratings_from_scale_sheets_find_their_rows_by_id(study):
    study.sample(size=30, scale="0-9")
    sheets = [
        study.save(f"{r}.csv", study.filled(lambda name, n, r=r: n % 5 + n % r + (name == "new")))
        for r in (2, 3)
    ]
    reordered = {name: rows[::-1] for name, rows in reversed(study.systems.items())}
    result = mpc_eval.human_correlate(reordered, sheets=sheets, key=study.sheet.key, metrics="rouge1")
    means = [n % 5 + (n % 2 + n % 3) / 2 + bonus for bonus in (0, 1) for n in range(30)]
    assert both(result.correlations[0]) == expected(
        [rouge(r) for rows in study.systems.values() for r in rows], means
    )


def test_preferences_are_set_beside_the_difference_of_scores(cli, study):
    for name, step in (("old", 3), ("new", 5)):
        Path(f"{name}.txt").write_text("".join(f"{name} {n}{' yes' * (n % step)}\n" for n in range(40)))
    Path("gold.txt").write_text("yes yes yes yes\n" * 40)
    study.sheet = mpc_eval.human_sample("old.txt", "new.txt")
    votes = [np.sign(n % 5 - n % 3 + n % 2) for n in range(40)]
    study.save("r.csv", study.filled(lambda _, n: [None, "new", "old"][votes[n]]))
    command = (
        "human correlate old.txt new.txt -r gold.txt --sheet r.csv --key sheet.key.json -m rouge1 -f json"
    )
    [found] = json.loads(cli(*command.split()).stdout)["correlations"]
    old, new = (
        [rouge({"prediction": "x x" + " yes" * (n % s), "reference": "yes " * 4}) for n in range(40)]
        for s in (3, 5)
    )
    assert (found["pearson"]["value"], found["spearman"]["value"]) == expected(np.subtract(new, old), votes)


def test_files_other_than_the_rated_ones_are_refused(study):
    study.sample(size=5, scale="1-5")
    options = {"sheets": study.save("r.csv", study.filled(lambda *_: 2)), "key": study.sheet.key}
    old, new = study.systems.values()
    for systems, message in [
        ({"old": old, "newer": new}, "name its file as new=FILE"),
        ({"old": old, "new": new[1:]}, "lacks the row with id 'r0'"),
        ({"old": new, "new": old}, "not the reply that was rated"),
    ]:
        with pytest.raises(mpc_eval.InputError, match=message):
            mpc_eval.human_correlate(systems, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either with --ratings"),
        ({"sheets": "r.csv"}, "--key"),
        ({"ratings": "fits"}, "no row has a rating in 'fits'; its fields: 'fit'"),
        ({"ratings": "fit"}, "item 2, field 'fit': expected a number"),
        ({"ratings": "n", "metrics": "ppl"}, "no metric can be computed"),
    ],
)
def test_bad_ratings_are_named(options, message):
    rows = [{"prediction": "a", "fit": 1, "n": 1}, {"prediction": "b", "fit": "good", "n": 2}]
    with pytest.raises(mpc_eval.InputError, match=message):
        mpc_eval.human_correlate(rows, **options)
