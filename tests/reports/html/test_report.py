"""What the report holds, how large it gets, and its figures."""

import random
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread

import mpc_eval
from benchmarks import real_outputs
from mpc_eval.reports.plots import MAX_LABELS, heat_maps, labels
from tests.helpers.scorer import write

LIMIT = 15_000_000


def test_the_result_is_that_of_compare(examples, tmp_path):
    options = {"tests": "permutation", "resamples": 999, "seed": 3, "floors": True}
    shown = mpc_eval.report(*examples, output=tmp_path / "a.html", **options)
    fields = list(shown.systems[0].slices)
    assert fields == ["party_size", "context_length", "reference_length", "reply_distance", "act", "speaker"]
    compared = mpc_eval.compare(*examples, by=fields, **options)
    assert (shown.systems, shown.comparisons) == (compared.systems, compared.comparisons)


def test_replies_meet_their_own_row_in_any_order_and_block(tmp_path, embedded):
    def rows(system):
        return [
            {"id": n, "prediction": f"{system} {n}", "reference": f"gold {n} " + "x" * 340}
            for n in range(12_000)
        ]

    shuffled = random.Random(0).sample(rows("b"), 11_000)
    mixed = [
        row | {"system": s}
        for pair in zip(rows("c"), rows("d"), strict=True)
        for s, row in zip("cd", pair, strict=True)
    ]
    files = [write(tmp_path / f"{n}.jsonl", own) for n, own in enumerate((rows("a")[::-1], shuffled, mixed))]
    mpc_eval.report(*files, common_rows=True, metrics="rouge1", output=tmp_path / "a.html")
    shown = embedded(tmp_path / "a.html")
    assert len(shown) == 10_000
    for row in shown:
        assert [reply["text"] for reply in row["replies"]] == [f"{system} {row['id']}" for system in "abcd"]
        assert (row["references"][0].split()[1], row["row"]) == (row["id"], 12_000 - int(row["id"]))


def test_the_context_comes_from_whichever_file_has_it(tmp_path, embedded):
    bare = [{"prediction": "<answer> yes", "reference": "yes"}]
    full = [
        {
            "prediction": "no",
            "reference": "yes",
            "context": [{"speaker": "Ann", "text": "Tea?"}],
            "addressee": "ann",
        }
    ]
    mpc_eval.report({"bare": bare, "full": full}, output=tmp_path / "a.html")
    [row] = embedded(tmp_path / "a.html")
    assert (row["turns"], row["to"]) == ([{"n": 1, "text": "Tea?", "speaker": "Ann"}], 1)
    assert row["replies"] == [{"system": 0, "text": "yes", "act": "answer"}, {"system": 1, "text": "no"}]


def test_200_000_rows_are_sampled_with_the_largest_difference_among_them(tmp_path, embedded):
    gold = [f"w{n % 977} and w{n % 31} then some more words to fill a line" for n in range(200_000)]
    old, new = ([text[:cut] for text in gold] for cut in (20, 30))
    old[123_456], new[123_456] = "nothing alike", gold[123_456]
    mpc_eval.report({"old": old, "new": new}, references=gold, metrics="rougeL", output=tmp_path / "a.html")
    text = " ".join((tmp_path / "a.html").read_text().split())
    assert len(text) < LIMIT
    assert "a sample of 10,000 of the 200,000 rows" in text
    numbers = [row["row"] for row in embedded(tmp_path / "a.html")]
    assert 123_457 in numbers
    assert 0.45 < sum(number > 100_000 for number in numbers) / len(numbers) < 0.55


def test_long_texts_stay_under_the_limit_and_say_what_is_cut(tmp_path, embedded):
    context = [{"speaker": "Ann", "text": "<" * 2500}] * 50
    rows = [{"prediction": "語" * 3000, "reference": "a", "context": context, "reply_to": 0}] * 60
    mpc_eval.report(rows, metrics="rouge1", output=tmp_path / "a.html")
    shown = embedded(tmp_path / "a.html")
    assert (tmp_path / "a.html").stat().st_size < LIMIT
    assert f"a sample of {len(shown)} of the 60 rows" in (tmp_path / "a.html").read_text("utf-8")
    assert shown[0]["replies"][0]["text"].endswith("[1,500 more characters]")
    assert [turn["n"] for turn in shown[0]["turns"]] == [1, *range(21, 51)]


def test_many_systems_and_acts_stay_under_the_limit(tmp_path, embedded):
    draw = random.Random(0).randrange
    rows = [
        {
            "system": f"s{s}",
            "prediction": f"w{draw(5)} a",
            "reference": "w1 a",
            "act": n % 60,
            "predicted_act": draw(60),
        }
        for s in range(40)
        for n in range(120)
    ]
    result = mpc_eval.report(rows, output=tmp_path / "a.html", metrics="rouge1,act_accuracy")
    text = (tmp_path / "a.html").read_text("utf-8")
    assert len(text) < LIMIT
    assert '">AN</span><bdi>s39</bdi>' in text
    assert "The last 16 systems are in this table only" in text
    assert len(embedded(tmp_path / "a.html")[0]["replies"]) == 24
    heat = heat_maps(result)[0]
    assert (heat.counts.shape, heat.counts.sum(), heat.gold[-1]) == (
        (MAX_LABELS, MAX_LABELS + 1),
        120,
        "(37 rarer)",
    )


def test_the_same_input_gives_the_same_page(cli, examples):
    assert cli("report", *examples[:2]).exit_code == 0
    assert (
        cli("report", examples[0], "persona=-", "-o", "b.html", input=examples[1].read_bytes()).exit_code == 0
    )
    assert Path("report.html").read_bytes() == Path("b.html").read_bytes()


def test_figures_come_in_three_formats_with_labels_as_typed(tmp_path):
    def rows(every):
        acts = ["$x^{2$" if n % every else "a&b" for n in range(12)]
        return [{"prediction": act, "reference": "a b", "act": "a&b", "predicted_act": act} for act in acts]

    systems = {"../old": [{"prediction": "a", "reference": "a b"}] * 12, "../$n_ew$ <b>": rows(4)}
    mpc_eval.report(systems, metrics="rouge1,act", output=tmp_path / "a.html", figures=tmp_path / "figures")
    stems = ("differences", "confusion-n_ew-b-counts", "confusion-n_ew-b-shares")
    names = {f"{stem}.{suffix}" for stem in stems for suffix in ("svg", "pdf", "png")}
    assert {path.name for path in (tmp_path / "figures").iterdir()} == names
    for stem, texts in zip(
        stems, ({"../$n_ew$ <b>", "ROUGE-1"}, {"$x^{2$", "9", "3"}, {"75%", "25%"}), strict=True
    ):
        path = tmp_path / "figures" / stem
        assert texts <= set(ElementTree.parse(path.with_suffix(".svg")).getroot().itertext())
        pdf = path.with_suffix(".pdf").read_bytes()
        assert pdf.startswith(b"%PDF")
        assert b"/Type3" not in pdf
        assert imread(path.with_suffix(".png")).std() > 0.05


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.jsonl", "-o", "a.jsonl"], "already uses that file"),
        (["a.jsonl", "-o", "b.jsonl"], "end its name with .html"),
        (["a.jsonl", "b.jsonl"], "different references"),
        (["a.jsonl", "--figures", "f", "--figure-format", "jpg"], "unknown figure format"),
        (["a.jsonl", "--figure-format", "pdf"], "--figures"),
    ],
)
def test_bad_usage_writes_nothing(cli, arguments, message):
    for name in "ab":
        write(f"{name}.jsonl", [{"prediction": "a", "reference": name}])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = cli("report", *arguments)
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("seed", range(5))
def test_only_right_predictions_are_in_the_outlined_cells_of_a_pooled_matrix(seed):
    draw = random.Random(seed)
    acts = [f"act{n}" for n in range(draw.randrange(20, 40))]
    pairs = [(gold, draw.choice([gold, None, *acts[-8:]])) for gold in draw.choices(acts[:-2], k=300)]
    result = mpc_eval.score(
        [{"prediction": "a", "act": gold, "predicted_act": guess} for gold, guess in pairs]
    )
    [heat] = heat_maps(result)
    assert heat.counts.sum() == len(pairs)
    assert heat.counts[np.arange(len(heat.gold)), heat.right].sum() == sum(a == b for a, b in pairs)
    assert heat.counts[:, heat.predicted.index("(none)")].sum() == sum(b is None for _, b in pairs)


def test_the_rare_emotions_of_mime_are_250_right_and_139_wrong(data):
    [heat] = heat_maps(mpc_eval.score(real_outputs.mime(data), metrics="act_accuracy"))
    assert (heat.counts[-1, heat.right[-1]], heat.counts[-1, -1]) == (250, 139)


def test_all_systems_pool_the_same_acts():
    def rows(favourite):
        guesses = [f"act{n}" for n in range(30)] + [f"act{favourite + n % 5}" for n in range(60)]
        return [
            {"prediction": "a", "act": f"act{n % 30}", "predicted_act": guess}
            for n, guess in enumerate(guesses)
        ]

    silent = [row | {"predicted_act": None} if n == 0 else row for n, row in enumerate(rows(25))]
    first, second = heat_maps(mpc_eval.compare({"a": rows(0), "b": silent}, metrics="act_accuracy"))
    assert (first.gold, first.predicted) == (second.gold, second.predicted)
    assert (first.pooled, first.counts.sum(), second.counts.sum()) == (7, 90, 90)


def test_labels_are_short_and_never_alike():
    draw = random.Random(0)
    names = {
        "".join(draw.choice(["a" * 20, "a" * 19 + "b", "\n", "\\n"]) for _ in range(7)) for _ in range(500)
    }
    found = labels(names, 30)
    assert len(set(found.values())) == len(names)
    assert max(len(label.replace("\\n", "n")) for label in found.values()) <= 34


def test_names_that_differ_in_the_middle_keep_a_row_each_in_figures(tmp_path):
    names = ["base", *(f"{'folder/' * 8}lr{rate}e-4{'/deeper' * 8}" for rate in (1, 3))]
    systems = {name: [f"a b {n % (place + 2)}" for n in range(9)] for place, name in enumerate(names)}
    options = {"figures": tmp_path, "figure_formats": "svg", "output": tmp_path / "a.html"}
    mpc_eval.report(systems, references=[f"a {n}" for n in range(9)], metrics="rouge1", **options)
    texts = list(ElementTree.parse(tmp_path / "differences.svg").getroot().itertext())
    assert [sum(rate in text for text in texts) for rate in ("lr1e-4", "lr3e-4")] == [1, 1]


def test_a_usual_field_with_too_many_values_is_named(tmp_path):
    rows = [{"prediction": "a", "reference": f"a {n}", "speaker": f"s{n}"} for n in range(5001)]
    result = mpc_eval.report(rows, metrics="rouge1", output=tmp_path / "a.html")
    [warning] = [each for each in result.warnings if "--by speaker" in each]
    assert f"<p>{warning}.</p>" in (tmp_path / "a.html").read_text("utf-8")


def test_an_unknown_gold_act_makes_no_prediction_wrong(tmp_path, embedded):
    rows = [{"prediction": "a", "act": act, "predicted_act": "ask"} for act in ("ask", "unk")]
    mpc_eval.report(rows, output=tmp_path / "a.html")
    assert [row.get("act") for row in embedded(tmp_path / "a.html")] == ["ask", None]


def test_the_page_opens_with_why_no_verdict_was_possible(tmp_path):
    examples = sorted((Path(__file__).parents[3] / "examples").glob("*.jsonl"))
    mpc_eval.report(*examples, output=tmp_path / "a.html")
    header = (tmp_path / "a.html").read_text("utf-8").partition("</header>")[0]
    assert "with 10 dialogues no test can be significant" in header
