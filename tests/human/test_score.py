import csv
import json
import shutil
import subprocess
from pathlib import Path

import krippendorff
import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import mpc_eval


def as_published(system, row):
    """PersonaTKG's first comparison of fluency: 64 wins, 92 ties and 44 losses."""
    return system if row < 64 else "old" if row < 108 else None


def tally(result):
    return [(each.win, each.tie, each.lose) for each in result.comparisons]


@pytest.mark.parametrize("raters", [1, 5])
def test_64_wins_against_44_losses_however_many_raters_agree(cli, study, raters):
    study.sample(criteria="fluency")
    sheets = [study.save(f"rater{n}.csv", study.filled(as_published)) for n in range(raters)]
    outcome = cli("human", "score", *sheets, "--key", study.sheet.key)
    assert "fluency new 64 92 44 0.0670 0.0670 undecided" in " ".join(outcome.stdout.split())
    assert ("is one a copy" in outcome.stderr) == (raters > 1)


def test_an_item_goes_to_the_answer_with_most_votes(study):
    study.sample(size=6)
    votes = ["nnt", "ntt", "not", "oon", "nnn", "ooo"]
    names = {"n": "new", "o": "old", "t": None}
    sheets = [
        study.save(f"{r}.csv", study.filled(lambda _, row, r=r: names[votes[row][r]])) for r in range(3)
    ]
    result = study.score(*sheets)
    assert tally(result) == [(2, 2, 2)]
    codes = [["not".index(vote) for vote in item] for item in votes]
    expected = krippendorff.alpha(np.transpose(codes), level_of_measurement="nominal")
    assert result.agreement[0].alpha == pytest.approx(expected)


def test_each_system_meets_the_baseline_with_holm_over_the_table(study):
    study.sample(("old", "new", "bad"), 30, criteria="a,b")
    winners = {"new": ["new"] * 24 + ["old"] * 6, "bad": ["old"] * 20 + [None] * 10}
    result = study.score(study.save("r.csv", study.filled(lambda system, row: winners[system][row])))
    assert tally(result) == [(24, 0, 6), (0, 10, 20)] * 2
    assert [each.verdict for each in result.comparisons] == ["better", "worse"] * 2
    adjusted = multipletests([each.p for each in result.comparisons], method="holm")[1]
    assert [each.p_adjusted for each in result.comparisons] == pytest.approx(adjusted)


@pytest.mark.parametrize("level", [None, "ordinal"])
def test_scales_are_tested_on_item_means(study, level):
    study.sample(size=40, scale="1-5")
    generator = np.random.default_rng(0)
    given = (generator.integers(1, 4, (2, 40, 1)) + generator.integers(0, 3, (2, 40, 3))).astype(float)
    given[0, :5, 0] = given[1, 39] = np.nan
    cells = np.where(np.isnan(given), "", given.astype(str))
    sheets = [
        study.save(f"{r}.csv", study.filled(lambda name, row, r=r: cells[int(name == "new"), row, r]))
        for r in range(3)
    ]
    result = study.score(*sheets, level=level)
    old, new = np.nanmean(given[0], axis=1), np.nanmean(given[1, :39], axis=1)
    for name, items in (("old", old), ("new", new)):
        mean = result.means[name]["overall"]
        assert (mean.value, mean.rows) == (pytest.approx(items.mean()), len(items))
        plain = stats.t.interval(0.95, len(items) - 1, items.mean(), stats.sem(items))
        assert (mean.low, mean.high) == pytest.approx(plain, abs=0.02)
    [found], test = result.comparisons, stats.ttest_rel(new, old[:39])
    assert (found.p, found.low, found.high) == pytest.approx((test.pvalue, *test.confidence_interval()))
    assert (found.win, found.lose) == ((new > old[:39]).sum(), (new < old[:39]).sum())
    expected = krippendorff.alpha(given.reshape(80, 3).T, level_of_measurement=level or "interval")
    assert (result.agreement[0].alpha, result.agreement[0].items) == (pytest.approx(expected), 79)
    assert "0 gave 74 of 80 ratings" in result.warnings


def test_a_system_that_nobody_rated_is_untested(study):
    study.sample(size=6, scale="1-5")
    result = study.score(study.save("r.csv", study.filled(lambda system, _: 3 if system == "old" else "")))
    assert (result.means["new"]["overall"].value, result.comparisons[0].p) == (None, None)
    assert "untested" in mpc_eval.render(result)


def retyped(lines):
    spellings = {"A": " a", "B": "Reply B", "tie": "TIE."}
    return [
        {"Notes": "naïve; “odd”", **{k.upper(): spellings.get(v, v) for k, v in line.items()}}
        for line in lines
    ]


SAVED = {
    "semicolons in cp1252": lambda study, lines: study.save("r.csv", retyped(lines), "cp1252", delimiter=";"),
    "tabs": lambda study, lines: study.save("r.txt", lines, "utf-8-sig", delimiter="\t"),
    "quoted and sorted": lambda study, lines: study.save("r.csv", lines[::-1], quoting=csv.QUOTE_ALL),
    "carriage returns": lambda study, lines: study.save("r.csv", lines, lineterminator="\r"),
    "two columns": lambda study, lines: study.save(
        "r.csv", [{"Overall": line["overall (A/B/tie)"], "Item": line["item"]} for line in lines]
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_sheets_are_read_as_people_save_them(study, way):
    study.sample()
    path = SAVED[way](study, study.filled(as_published))
    assert tally(study.score(path)) == [(64, 92, 44)]


def test_a_title_blank_rows_totals_and_decimal_commas(study):
    study.sample(size=8, scale="0-2")
    path = study.save(
        "r.csv", study.filled(lambda system, _: "1,5" if system == "new" else "1"), delimiter=";"
    )
    path.write_text(f"Ratings by Ann;;;\n\n{path.read_text()};;;\nTotal;;;20\n;;;1,25\n", "utf-16")
    assert study.score(path, encoding="utf-16").comparisons[0].difference == 0.5


def test_raters_may_share_a_file_or_a_folder(study):
    study.sample()
    ann, bo = study.filled(as_published), study.filled(lambda *_: "new")
    (study.folder / "filled").mkdir()
    apart = study.score(study.save("filled/ann.csv", ann), study.save("filled/bo.csv", bo))
    together = [line | {"Rater": name} for name, lines in (("ann", ann), ("bo", bo)) for line in lines]
    together[1]["Rater"] = together[-1]["Rater"] = ""
    assert study.score(study.save("all.csv", together)) == study.score(study.folder / "filled") == apart


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"overall (A/B/tie)": "win"}, r"r\.csv, line 3, field 'overall \(A/B/tie\)': expected A, B or tie"),
        ({"item": "zzzzzz-1"}, "line 3, field 'item': expected a code of this key"),
        ({"item": ""}, "line 3, field 'item': expected the code that the sheet came with"),
    ],
)
def test_a_bad_cell_is_named(study, change, message):
    study.sample(size=4)
    lines = study.filled(as_published)
    lines[1] |= change
    with pytest.raises(mpc_eval.InputError, match=message):
        study.score(study.save("r.csv", lines))


def test_other_faults_exit_2_with_their_cause(cli, study):
    study.sample(size=4, scale="1-5")
    lines, key = study.filled(lambda *_: 3), study.sheet.key
    good = study.save("good.csv", lines)
    Path("book.xlsx").write_bytes(b"PK\x03\x04")
    Path("newer.json").write_text('{"format_version": 2}')
    Path("edited.json").write_text(key.read_text().replace('"old"', '"other"', 1))
    other = mpc_eval.human_sample(study.systems, output="other.csv", scale="1-5", seed=1).key
    for arguments, message in [
        ([study.save("high.csv", study.filled(lambda *_: 6))], "a number from 1 to 5"),
        ([study.save("twice.csv", lines * 2)], "has already rated this item"),
        ([study.save("cut.csv", [{"item": "a", "reply": "b"}])], "exactly one column 'overall'"),
        ([study.save("wide.csv", lines, "utf-16")], "--encoding utf-16"),
        ([good, good], "named twice"),
        ([study.sheet.path], "no sheet holds a rating"),
        (["book.xlsx"], "save the sheet as CSV"),
        ([good, "-o", good], "already uses that file"),
        ([good, "--key", other], "a code of this key"),
        ([good, "--key", good], "not the key of a sheet"),
        ([good, "--key", "newer.json"], "upgrade"),
        ([good, "--key", "edited.json"], "does not fit"),
    ]:
        outcome = cli("human", "score", "--key", key, *arguments)
        assert (outcome.exit_code, message in outcome.stderr) == (2, True), outcome.stderr


def test_every_format_has_the_figures_with_names_as_text(study):
    study.sample(("old", "=a_b|<i>"), criteria="wit & charm")
    result = study.score(study.save("r.csv", study.filled(as_published)))
    assert r"wit \& charm & =a\_b\textbar{}" in mpc_eval.render(result, "latex")
    assert r"| =a\_b\|\<i\> | 64 | 92 | 44 | 0.0670 |" in mpc_eval.render(result, "markdown")
    row = next(csv.DictReader(mpc_eval.render(result, "csv").splitlines()))
    assert (row["system"], row["win"], round(float(row["p"]), 4)) == ("'=a_b|<i>", "64", 0.067)
    assert json.loads(mpc_eval.render(result, "json"))["comparisons"][0]["lose"] == 44


@pytest.mark.slow
def test_a_sheet_survives_libreoffice(study):
    program = shutil.which("soffice") or shutil.which("libreoffice")
    if not program:
        pytest.skip("LibreOffice is not on PATH")
    odd = ["=1+1", 'a "quote", a comma; and\na new line', "naïve 語 🙂", "1/2", "007", "-x", "\ttab"]
    systems = {
        name: [
            row | {"speaker": odd[n % 7], "context": [odd[n % 7]]}
            for n, row in enumerate(study.rows(name, 200))
        ]
        for name in ("old", "new")
    }
    study.sheet = mpc_eval.human_sample(systems, output=study.folder / "sheet.csv")
    lines = study.filled(as_published)

    def convert(path, target, folder, *options):
        profile = f"-env:UserInstallation={(study.folder / 'profile').as_uri()}"
        command = [program, profile, "--headless", *options, "--convert-to", target, "--outdir", folder, path]
        subprocess.run(command, check=True, capture_output=True, timeout=120, cwd=study.folder)

    # The filter's options are the separator, the quote and the character set: UTF-8, then Windows-1252.
    kind, sheet = "Text - txt - csv (StarCalc)", study.save("r.csv", lines, "utf-8-sig")
    convert(sheet, "xlsx", "book", f"--infilter={kind}:44,34,76")
    convert("book/r.xlsx", f"csv:{kind}:44,34,76", "commas")
    convert("book/r.xlsx", f"csv:{kind}:59,34,1", "semicolons")
    convert(sheet, f"csv:{kind}:44,34,76", "misread", f"--infilter={kind}:44,34,1")
    assert study.read(study.folder / "commas/r.csv") == lines
    for folder in ("commas", "semicolons", "misread"):
        assert tally(study.score(study.folder / folder)) == [(64, 92, 44)]
