"""Output formats, and how the command behaves as a process."""

import csv
import io
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len
from sacrebleu import BLEU

import mpc_eval
from mpc_eval import choices
from mpc_eval.metrics.catalogue import catalogue
from mpc_eval.metrics.profiles import PROFILES
from mpc_eval.support.files import atomic_write
from tests.helpers.scorer import EXAMPLES, made_up, write

HOSTILE = "=a_b%&#$~^\\{|*[x](y)<b>`\x1b[31m\n"
SYSTEMS = [EXAMPLES / f"{name}.jsonl" for name in ("baseline", "persona", "planner")]
COMMAND = [sys.executable, "-m", "mpc_eval"]


@pytest.fixture(scope="module")
def hostile():
    def rows(seed, skill):
        return [row | {"speaker": f"[{row['speaker']}{HOSTILE}"} for row in made_up(60, seed, skill)]

    systems = {"base": rows(0, 0.4), HOSTILE: rows(1, 0.8), "*worse": rows(2, 0.1)}
    return mpc_eval.compare(systems, by="speaker")


def test_json_follows_the_contract(cli):
    output = cli("compare", *SYSTEMS[:2], "--by", "speaker", "--format", "json").stdout
    result = json.loads(output, parse_constant=pytest.fail)
    assert result == mpc_eval.compare(*SYSTEMS[:2], by="speaker").to_dict()
    assert result.keys() >= {"format_version", "signature", "warnings", "systems", "comparisons"}
    system = result["systems"][0]
    assert system.keys() >= {"name", "rows", "metrics", "skipped", "confusion", "slices"}
    assert system["metrics"]["bleu1"].keys() == {"value", "low", "high", "rows"}
    assert system["slices"]["speaker"]["Ivo"].keys() == {"rows", "metrics"}
    fields = {"baseline", "system", "metric", "test", "difference", "low", "high", "p", "p_adjusted"}
    assert all(comparison.keys() >= fields for comparison in result["comparisons"])


@pytest.mark.parametrize("command", ["score", "compare"])
def test_the_table_fits_80_columns(cli, command):
    names = [f"{'很长的名字' * 12}{index}={path}" for index, path in enumerate(SYSTEMS)]
    result = cli(command, *names, "-m", "all", "--by", "pair", "--floors")
    assert result.exit_code == 0
    assert max(map(cell_len, (result.stdout + cli("metrics").stdout).splitlines())) <= 80


def test_names_stay_text_in_the_terminal_and_in_csv(hostile):
    assert "\x1b" not in mpc_eval.render(hostile) + mpc_eval.render(hostile, "csv")
    rows = list(csv.DictReader(io.StringIO(mpc_eval.render(hostile, "csv"))))
    assert rows[0]["system"].startswith("'=a_b")
    assert [float(row["difference"]) for row in rows] == [c.difference for c in hostile.comparisons]


def test_markdown_bolds_the_best_marks_significance_and_keeps_names_as_text(hostile):
    html = MarkdownIt().enable("table").render(mpc_eval.render(hostile, "markdown"))
    assert "=a_b%&amp;#$~^\\{|*[x](y)&lt;b&gt;`\\x1b[31m\\n</td>" in html
    assert f"<strong>{hostile.scores(HOSTILE)['bleu1']:.2f}</strong>*</td>" in html
    assert f">{hostile.scores('*worse')['bleu1']:.2f}†</td>" in html
    assert f"<strong>{min(hostile.scores(s.name)['ppl'] for s in hostile.systems):.2f}</strong>" in html
    assert "paired t-test" in html
    assert hostile.signature in html


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
def test_latex_compiles_and_fits_the_page(hostile, tmp_path):
    names = ["α=0.5 Ω→∞", "Łódź é ą þ", "基线 привет 😀"]
    foreign, usual = mpc_eval.compare(dict(zip(names, SYSTEMS, strict=True))), mpc_eval.compare(*SYSTEMS)
    ordinary = [mpc_eval.render(result, "latex") for result in (usual, mpc_eval.score(SYSTEMS[0]))]
    ordinary.append(mpc_eval.render(usual, "latex", intervals=True, p_values=True, label="tab:a"))
    for tables in ([mpc_eval.render(result, "latex") for result in (hostile, foreign)], ordinary):
        body = "".join(tables)
        preamble = r"\documentclass{article}\usepackage[a4paper,margin=2.5cm]{geometry}\usepackage{booktabs}"
        (tmp_path / "t.tex").write_text(preamble + r"\begin{document}" + body + r"\end{document}")
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "t.tex"]
        log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert log.returncode == 0, log.stdout
    assert "Overfull" not in log.stdout


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv"])
def test_per_row_scores(cli, name):
    rows = [*made_up(9), {"id": "short", "prediction": "yes", "reference": "yes"}]
    result = json.loads(
        cli("score", write("a.jsonl", rows), "--per-row", name, "-f", "json", "--by", "speaker").stdout
    )
    lines = Path(name).read_text().splitlines()
    found = list(csv.DictReader(lines) if name.endswith(".csv") else map(json.loads, lines))
    bleu = BLEU(max_ngram_order=2, effective_order=True)
    expected = [bleu.sentence_score(row["prediction"], [row["reference"]]).score for row in rows]
    assert [float(row["bleu2"]) for row in found] == pytest.approx(expected)
    assert sum(float(row["rougeL"]) for row in found) / 10 == pytest.approx(
        result["systems"][0]["metrics"]["rougeL"]["value"]
    )
    assert (found[-1]["id"], found[-1]["ppl"] or None, found[0]["speaker"]) == (
        "short",
        None,
        rows[0]["speaker"],
    )


@pytest.mark.parametrize("option", ["--per-row", "--output"])
@pytest.mark.parametrize("target", ["a.jsonl", "link.jsonl", "./gold.jsonl"])
def test_an_output_never_replaces_an_input(cli, option, target):
    before = [Path(write(name, made_up(3))).read_text() for name in ("a.jsonl", "gold.jsonl")]
    Path("link.jsonl").symlink_to("a.jsonl")
    assert cli("score", "a.jsonl", "-r", "gold.jsonl", option, target).exit_code == 2
    assert [Path(name).read_text() for name in ("a.jsonl", "gold.jsonl")] == before


def test_redirected_files_are_not_lost(tmp_path):
    path, log = write(tmp_path / "a.jsonl", made_up(3)), tmp_path / "log"
    log.write_text("earlier\n")
    with path.open() as rows, log.open("a") as out:
        assert (
            subprocess.run(
                [*COMMAND, "score", "-", "-o", path], stdin=rows, stderr=subprocess.DEVNULL
            ).returncode
            == 2
        )
        subprocess.run([*COMMAND, "score", path, "-o", "/dev/stdout"], stdout=out, check=True)
    assert log.read_text().startswith("earlier\na: 3 rows")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def interrupted():
        with atomic_write(tmp_path / "out") as stream:
            stream.write(b"new")
            raise KeyboardInterrupt

    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "score", SYSTEMS[0]], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_ends_quietly():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 (background shells ignore it)
    with subprocess.Popen([*COMMAND, "score", "-"], preexec_fn=restore, **pipes) as process:
        process.stdin.write(b"a\n" * 200_000)  # returns only once the command is reading
        process.send_signal(signal.SIGINT)
        assert (process.communicate(), process.returncode) == ((b"", b""), 130)


def test_help_and_scoring_import_nothing_heavy():
    def imported(*arguments):
        log = subprocess.run(
            [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, check=True
        )
        return {line.rpartition("|")[2].strip() for line in log.stderr.decode().splitlines()}

    imported("score", SYSTEMS[0])  # a first run compiles
    assert not imported("--help") & {"numpy", "msgspec", "rich"}
    assert not imported("score", SYSTEMS[0]) & {
        "torch",
        "nltk",
        "pyarrow",
        "scipy.stats",
        "matplotlib",
        "rich",
    }


def test_shell_completion_offers_the_choices(cli):
    words = {
        "_MPC_EVAL_COMPLETE": "bash_complete",
        "COMP_WORDS": "mpc-eval score --profile ",
        "COMP_CWORD": "3",
    }
    offered = cli(env=words, prog_name="mpc-eval").stdout.replace("plain,", "").split()
    assert offered == [*PROFILES, "all"] == [*choices.PROFILES, "all"]


def test_every_metric_is_listed_and_documented(cli):
    listing, manual = cli("metrics").stdout, (EXAMPLES.parent / "docs/reference/metrics.md").read_text()
    assert [name for name in catalogue() if f"{name} (" not in listing or f"`{name}`" not in manual] == []


def test_a_name_that_no_format_fits_is_refused_before_anything_is_written(cli):
    assert "--format" in cli("score", SYSTEMS[0], "--per-row", "rows.csv", "-o", "scores.xlsx").stderr
    assert not list(Path().iterdir())


def test_the_notes_give_each_systems_reason_for_a_missing_interval():
    systems = {"none": ["a"] * 12, "one": [""] + ["a"] * 11}
    notes = mpc_eval.render(mpc_eval.score(systems, metrics="empty_rate"))
    assert "all rows agree" in notes
    assert "too few matches" in notes


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("redirection", "code"), [(">/dev/full", 2), (">&-", 2), (">/dev/full 2>&1", 2), ("-o a.txt >&- 2>&-", 0)]
)
def test_output_that_cannot_be_written_is_no_failed_gate(tmp_path, redirection, code):
    command = shlex.join([*COMMAND, "gate", str(SYSTEMS[0]), "--min", "bleu1=1"])
    done = subprocess.run(["bash", "-c", f"{command} {redirection}"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, b"Traceback" in done.stderr) == (code, False)


def test_on_windows_only_numbered_files_are_one_system(cli, monkeypatch):
    from mpc_eval.cli import options

    for name in ("part1.jsonl", "part2.jsonl", "other.jsonl"):
        Path(name).touch()
    monkeypatch.setattr(options.sys, "platform", "win32")
    assert options.systems(("part*.jsonl",)) == [Path("part*.jsonl")]
    assert len(options.systems(("*.jsonl",))) == 3


def test_an_appendix_has_intervals_p_values_and_a_label(cli):
    command = ("compare", *SYSTEMS[:2], "-m", "bleu1,length", "--intervals", "--p-values", "--label", "tab:a")
    latex, markdown = (cli(*command, "-f", format).stdout for format in ("latex", "markdown"))
    assert re.findall(r"\\label\{(.*)\}", latex) == ["tab:a", "tab:a-2"]
    assert "| persona | **53.78**\\* [48.81, 58.68] | 8.43‡ [7.91, 8.99] |" in markdown
    assert re.search(r"\| persona \| Length \| higher \| \+3.53 \[.*\] \| 0.002 \| 0.004 \|", markdown)
    assert cli(*command).exit_code == cli(*command, "-f", "latex", "--label", "a}b").exit_code == 2


@pytest.mark.parametrize("name", ["result", "human/choice", "human/scale"])
def test_show_opens_what_the_first_release_saved(cli, name):
    path = Path(__file__).parents[1] / f"stored/format-1/{name}.json"
    assert json.loads(cli("show", path, "-f", "json").stdout) == json.loads(path.read_text())
    assert ("BLEU-1" if name == "result" else "Holm p") in cli("show", path, "-f", "latex").stdout
