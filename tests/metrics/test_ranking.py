"""The ranking metrics and bits per byte, against their definitions."""

import math
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mpc_eval


def scores(rows, **options):
    return {name: found.value for name, found in mpc_eval.score(rows, **options).systems[0].metrics.items()}


def ranked(candidates, gold):
    return {"prediction": "a", "candidate_scores": candidates, "gold_candidate": gold}


@given(
    st.lists(
        st.lists(st.sampled_from([-math.inf, -1.5, 0, 2]), min_size=1, max_size=6), min_size=1, max_size=4
    )
)
def test_ties_count_as_every_order_of_the_candidates_would(pools):
    ranks = []
    for pool in pools:
        orders = [sorted(order, key=lambda index: -pool[index]) for order in permutations(range(len(pool)))]
        ranks.append(np.array([order.index(len(pool) // 2) + 1 for order in orders]))
    expected = {f"recall{k}": 100 * np.mean([np.mean(own <= k) for own in ranks]) for k in (1, 2, 5)}
    expected["mrr"] = 100 * np.mean([np.mean(1 / own) for own in ranks])
    assert scores([ranked(pool, len(pool) // 2) for pool in pools], metrics="ranking") == pytest.approx(
        expected
    )


def test_a_row_without_scores_is_a_miss_and_one_without_gold_does_not_count():
    rows = [ranked([2, 1], 0), ranked(None, 1), ranked([2, 1], None)]
    assert scores(rows)["recall1"] == scores(rows)["mrr"] == 50


@pytest.mark.parametrize("cell", ['"[-1.5, -inf, 2]"', "[-1.5 -inf  2. ]", '"-1.5,-Infinity,2e0"'])
def test_scores_in_a_cell(tmp_path, cell):
    (tmp_path / "a.csv").write_text(f"prediction,candidate_scores,gold_candidate\nyes,{cell},0\n")
    assert scores(tmp_path / "a.csv")["mrr"] == 50


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ranked([1, 2], 2), "counted from 0"),
        (ranked([1, 2], -1), "whole number"),
        (ranked([1, math.nan], 0), "no NaN"),
        (ranked([1, None], 0), "no NaN"),
        (ranked(["one", "two"], 0), "a number for each"),
        (ranked(3, 0), "a list"),
    ],
)
def test_bad_candidates_are_refused(row, message):
    with pytest.raises(mpc_eval.InputError, match=message):
        scores([row])


def test_pools_of_different_sizes_do_not_compare():
    systems = {"two": [ranked([1, 0], 0)] * 12, "three": [ranked([1, 0, 0], 0)] * 12}
    [comparison] = mpc_eval.compare(systems, metrics="recall1").comparisons
    assert "numbers of candidates" in comparison.reason


def test_bits_per_byte_compares_across_vocabularies():
    def system(tokens):
        rows = enumerate([4, 8] * 6)
        return [
            {"prediction": "a", "nll": 3 * math.log(2), "n_tokens": tokens, "n_bytes": n, "id": i}
            for i, n in rows
        ]

    result = mpc_eval.compare({"words": system(1), "pieces": system(3)}, metrics="bits_per_byte")
    assert result.systems[0].metrics["bits_per_byte"].value == pytest.approx(0.5)
    assert result.comparisons[0].difference == 0
