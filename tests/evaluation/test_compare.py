"""Pairing rows, and what a comparison holds."""

import pytest

import mpc_eval
from mpc_eval import InputError
from tests.helpers.scorer import made_up

A, B = made_up(30), made_up(30, seed=1)


def changed(rows, index, **fields):
    return [row | fields if i == index else row for i, row in enumerate(rows)]


def without(rows, *fields):
    return [{key: value for key, value in row.items() if key not in fields} for row in rows]


def test_rows_pair_by_id_in_any_order_and_of_any_type():
    shuffled = [row | {"id": str(row["id"])} for row in reversed(B)]
    assert mpc_eval.compare(A, shuffled).to_dict() == mpc_eval.compare(A, B).to_dict()


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (changed(B, 7, id=2), r"duplicate ids in 1 row \(row 8 with id 2\)"),
        (changed(B, 7, id=None), "row 8 has no id"),
        (B[:-1], r"lacks 1 row \(row 30 with id 29\).*--common-rows"),
        ([*B, B[0] | {"id": "x"}], r"lacks 1 row \(row 31 with id 'x'\)"),
        (changed(B, 4, reference="other"), r"different references in 1 row \(row 5 with id 4\)"),
        (without(B[:3] + B[4:], "id"), "has 30 rows and .* has 29, and they first differ at row 4"),
        (without(B[::-1], "id"), r"different references in 30 rows \(first: row 1"),
    ],
)
def test_rows_that_do_not_pair_are_refused(other, message):
    with pytest.raises(InputError, match=message):
        mpc_eval.compare(A, other)


def test_references_that_differ_are_shown_and_a_difference_that_cannot_be_seen_is_named():
    old = changed(A, 4, reference="we met at the little café")
    for text, message in [
        ("we met at the little bar", "'he little café' against 'he little bar'"),
        ("we met at the little cafe\u0301", "Unicode forms"),
    ]:
        with pytest.raises(InputError, match=message):
            mpc_eval.compare(old, changed(B, 4, reference=text)[::-1], profile="sacrebleu")
    assert mpc_eval.compare(old, changed(B, 4, reference="cafe\u0301"), references=old).comparisons


def test_common_rows_are_scored_on_request_and_counted():
    result = mpc_eval.compare(A, changed(B[2:], 0, reference="other"), common_rows=True)
    assert result.comparisons == mpc_eval.compare(A[3:], B[3:]).comparisons
    assert "27 common rows of its 30" in result.warnings[0]


def test_perplexity_over_other_token_counts_is_not_comparable():
    ppl = mpc_eval.compare(A, changed(B, 0, n_tokens=99)).comparisons[0]
    assert (ppl.metric, ppl.verdict, ppl.p, ppl.difference) == ("ppl", "not comparable", None, None)


def test_lower_perplexity_is_better_and_length_is_neither():
    better = [
        row | {"nll": row["nll"] * 0.8, "prediction": row["prediction"] + " a" * (row["id"] % 3)} for row in A
    ]
    found = mpc_eval.compare(A, better, metrics="ppl,length").comparisons
    assert [(c.verdict, c.difference < 0) for c in found] == [("better", True), ("higher", False)]


def test_a_slice_or_dialogue_that_differs_between_systems_is_refused():
    with pytest.raises(InputError, match="differ in 'predicted_act'"):
        mpc_eval.compare(A, B, by="predicted_act")
    with pytest.raises(InputError, match="differ in dialogue_id"):
        mpc_eval.compare(made_up(30, dialogue=2), made_up(30, dialogue=3))


def test_dialogues_named_by_one_system_are_the_unit_for_all():
    result = mpc_eval.compare(A, made_up(30, 1, dialogue=3))
    assert [(system.unit, system.units) for system in result.systems] == [("dialogue", 10)] * 2
    assert (
        mpc_eval.compare(A, made_up(30, 1, dialogue=3), unit="row").comparisons
        == mpc_eval.compare(A, B).comparisons
    )


def test_all_pairs():
    systems = {"a": A, "b": B, "c": made_up(30, seed=2)}
    for all_pairs, expected in ((False, ["ab", "ac"]), (True, ["ab", "ac", "bc"])):
        found = mpc_eval.compare(systems, metrics="bleu1", all_pairs=all_pairs).comparisons
        assert [c.baseline + c.system for c in found] == expected


def test_too_few_resamples_for_the_correction_are_pointed_out():
    assert "raise --resamples" in mpc_eval.compare(A, B, tests="permutation", resamples=99).warnings[0]


@pytest.mark.parametrize("options", [{"tests": "anova"}, {"resamples": 0}, {"alpha": 2}, {"unit": "turn"}])
def test_bad_options(options):
    with pytest.raises(InputError):
        mpc_eval.compare(A, B, **options)


@pytest.mark.parametrize(("metric", "field"), [("act_accuracy", "act"), ("persona_f1", "persona")])
def test_other_gold_labels_or_personas_are_not_comparable(metric, field):
    a, b = ([row | {"persona": "w1"} for row in rows] for rows in (A, B))
    (found,) = mpc_eval.compare(a, changed(b, 3, **{field: "w2"}), metrics=metric).comparisons
    assert (found.verdict, found.p) == ("not comparable", None)
    assert mpc_eval.compare(a, b[::-1], metrics=metric).comparisons[0].p is not None


def test_scores_that_do_not_compare_have_no_best():
    result = mpc_eval.score(A, changed(B, 0, n_tokens=99), metrics="ppl")
    assert "token counts differ" in result.warnings[0]
    assert "**" not in mpc_eval.render(result, "markdown")
