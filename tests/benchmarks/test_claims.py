"""Verdicts on a paper's claims, from the prediction files of several seeds."""

import json
import random

from click.testing import CliRunner

from benchmarks.experiments import discourse_claims, persona_claims


def write_seeds(runs, system, levels):
    """One prediction file for each level, which is that seed's mean loss a word."""
    for seed, level in enumerate(levels):
        rng, folder = random.Random(f"{system}{seed}"), runs / (f"{system}-seed{seed}" if seed else system)
        folder.mkdir()
        rows = [
            {"id": n, "prediction": "tea", "reference": "tea", "n_tokens": 1, "nll": rng.gauss(level, 0.05)}
            for n in range(100)
        ]
        (folder / "predictions.jsonl").write_text("\n".join(map(json.dumps, rows)))


def verdicts(command, *arguments):
    printed = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).stdout
    rows = [line.strip("| ").split(" | ") for line in printed.splitlines()[2:]]
    return {row[1]: row[-1] for row in rows}


def test_a_claim_holds_is_reversed_or_is_undecided_over_seeds(tmp_path):
    write_seeds(tmp_path, "personatkg+sent", [4.0, 4.01, 3.99])
    write_seeds(tmp_path, "seq2seq", [4.3, 4.31, 4.29])
    write_seeds(tmp_path, "personatkg+name", [3.7, 3.71, 3.69])
    write_seeds(tmp_path, "without-gcn", [4.3, 3.8, 4.1])  # the first seeds alone would decide it
    write_seeds(tmp_path, "without-as", [4.3])
    found = verdicts(persona_claims.main, tmp_path)
    assert found["personatkg+sent against seq2seq"] == "holds"
    assert found["personatkg+sent against personatkg+name"] == "reversed"
    assert found["personatkg+sent against without-as"] == "holds; the luck of the seed is untested"
    assert found["per-seq2seq against seq2seq"].endswith("not run")
    verdict, _, ruled_out = found["personatkg+sent against without-gcn"].rpartition(" ")
    assert verdict == "undecided: rules out a gain above"
    # Three seeds with s.d. 0.25: the log ratio is -0.067 +- 4.3 * 0.145, so PPL may be as low as a half.
    assert 45 < float(ruled_out.removesuffix("%")) < 55


def test_a_claim_on_which_nothing_differs_is_undecided(tmp_path):
    for system in ("alpha100", "none"):
        write_seeds(tmp_path, system, [4.0, 4.0])
    assert verdicts(discourse_claims.main, "verdicts", tmp_path)["alpha100 against none"].startswith(
        "undecided"
    )
