import csv
import json
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpc_eval import InputError
from reference_models.corpora import transcripts, tropes
from reference_models.corpora.conversation import SPLITS, Explanation
from reference_models.corpora.dropped import Dropped
from reference_models.corpora.hla import read_hla
from reference_models.corpora.scenes import read_scenes
from reference_models.corpora.storage import read_corpus
from reference_models.corpora.tropes import Cast, Character
from reference_models.prediction import predict_rows
from reference_models.settings import Decoding
from tests.helpers.models import mpc_models, read_rows
from tests.helpers.persona import tiny
from tests.helpers.scorer import write

LINES = [
    "Written by: A. Nobody",
    "[Scene: The harbour. Ada is",
    "mending a net.]",
    "Ada: (sighs) Fish & chips at 5:30, or",
    "nothing.",
    "(A gull lands.)",
    "BRAM [from the boat]: I’d rather not.",
    "The gull leaves.",
    "CUT TO THE PUB",
    "Landlord: : Last orders!",
    "Ada:",
    "Already?",
]
SCENES = [
    [("Ada", "(sighs) Fish & chips at 5:30, or nothing."), ("BRAM", "I'd rather not.")],
    [("Landlord", "Last orders!"), ("Ada", "Already?")],
]
MARKED = [line.replace("&", "&amp;").replace("Ada:", "<b>Ada:</b>").replace(" or", "\nor") for line in LINES]
ADVERT = '<div class="ads ads-topic">Offer: buy now<!-- Note: x --></div><script>a: 1</script>'
FILES = {
    "1x02.txt": "\n".join(LINES),
    "s01e02.TXT": "\ufeff" + "\r\n\r\n".join(LINES),
    "01x02 print.html": "<table><tr><td>Author: somebody</td></tr><tr><td><hr class='sep'>"
    + ADVERT
    + "".join(f"<p>{line}" for line in MARKED)
    + "</td></tr></table>Copyright: them",
    "01x02 forum.html": f"<div>Menu: home</div><div class='postbody'>{ADVERT}{'<br /><br />'.join(MARKED)}</div>"
    "<div class='postbody'>Reader: thanks!</div>",
}


def spoken(scenes):
    return [[(line.speaker, line.text) for line in scene.lines] for scene in scenes]


@pytest.mark.parametrize("name", FILES)
def test_each_layout_gives_the_same_scenes_and_accounts_for_every_other_line(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name].encode())
    dropped = Dropped()
    scenes = list(read_scenes([tmp_path / name], "harbour", dropped))
    assert spoken(scenes) == SCENES
    assert {(scene.show, scene.episode) for scene in scenes} == {("harbour", "S01E02")}
    assert {reason: [text for _, text in entries] for reason, entries in dropped.by_reason.items()} == {
        "credits": ["Written by: A. Nobody"],
        "scene headings": ["[Scene: The harbour. Ada is mending a net.]", "CUT TO THE PUB"],
        "stage directions": ["(A gull lands.)"],
        "lines without a speaker": ["The gull leaves."],
    }


def test_a_season_in_one_file_is_cut_into_episodes(tmp_path):
    text = "1.01 - Pilot\nA: One.\n1.02 - Next\nA: Two.\n© The site\nA: Three.\n© The site\n"
    (tmp_path / "season1.txt").write_text(text, encoding="utf-8")
    with tarfile.open(tmp_path / "all.tar.xz", "w:xz") as archive:
        archive.add(tmp_path / "season1.txt", "season1.txt")
    scenes = read_scenes([tmp_path / "all.tar.xz"], None, Dropped())
    assert [(s.show, s.episode) for s in scenes] == [
        (tmp_path.name, e) for e in ("S01E01", "S01E02", "season1 #3")
    ]


@given(st.lists(st.text("Aa :.()[]\u00a0&;!", max_size=12), max_size=8))
def test_no_word_of_a_transcript_is_lost_unnamed(lines):
    dropped = Dropped()
    placed = transcripts.text_lines("\n".join(f"{line} w{n}" for n, line in enumerate(lines)), "f")
    scenes = list(transcripts.parse_transcript(placed, "show", "f", "f", dropped))
    kept = [line.text for scene in scenes for line in scene.lines]
    named = [text for entries in dropped.by_reason.values() for _, text in entries]
    assert all(f"w{n}" in " ".join(kept + named) for n in range(len(lines)))


def test_asides_go_and_words_stay():
    assert transcripts.without_asides("Well (she [slowly] turns) no. [beat] Yes (exits") == "Well no. Yes"
    assert transcripts.tidy("this&nothing &quot;else&quot;") == 'this&nothing "else"'


@pytest.fixture
def show(tmp_path):
    """Arguments of `prepare scripts` for 50 episodes of two scenes."""
    (tmp_path / "Harbour").mkdir()
    for episode in range(1, 51):
        text = FILES["1x02.txt"].replace("rather not", f"rather not, for reason {episode}")
        (tmp_path / "Harbour" / f"1x{episode:02}.txt").write_text(text, encoding="utf-8")
    characters = [
        {"show": "harbour", "character": "Dr. Ada Quay", "tropes": ["Old Salt", "Café-Owner"]},
        {"show": "harbour", "character": "Bram Quay", "tropes": ["Grump"]},
        {"show": "elsewhere", "character": "Landlord", "tropes": ["Grump"]},
    ]
    known = [{"name": "OldSalt", "laconic": "Loves the sea.", "main": "Will not leave it, ever."}]
    known.append({"key": "cafeowner", "laconic": "Sells tea.", "main": None})
    return [
        tmp_path / "Harbour",
        *("--characters", write(tmp_path / "characters.jsonl", characters)),
        *("--tropes", write(tmp_path / "tropes.jsonl", known)),
    ]


def test_prepare_scripts(show, tmp_path):
    out, log = tmp_path / "tv.jsonl", tmp_path / "dropped.jsonl"
    printed = " ".join(mpc_models("prepare", "scripts", *show, "-o", out, "--dropped", log).output.split())
    corpus = read_corpus(out)
    first, second = corpus.conversations[:2]
    assert [(t.speaker, t.text, t.target) for t in first.turns[:1] + second.turns] == [
        ("Dr. Ada Quay", "Fish & chips at 5:30, or nothing.", True),
        ("Landlord", "Last orders!", False),
        ("Dr. Ada Quay", "Already?", True),
    ]
    assert first.personas == {"Dr. Ada Quay": ["Old Salt", "Café-Owner"], "Bram Quay": ["Grump"]}
    assert corpus.explanations["Café-Owner"] == Explanation("Sells tea.")
    episodes = [{c.meta["episode"] for c in corpus.split(split)} for split in SPLITS]
    assert list(map(len, episodes)) == [48, 1, 1]
    assert len(set.union(*episodes)) == 50  # so no episode is in two splits
    for figure in [
        "Harbour 200 100 2",
        "words per sentence 2.5",
        "nodes per graph 3.0",
        "edges per graph 2.0",
    ]:
        assert figure in printed
    assert "50 lines without a speaker" in printed
    place = f"{show[0] / '1x01.txt'}, line 8"
    assert {"reason": "lines without a speaker", "place": place, "text": "The gull leaves."} in read_rows(log)


def test_the_export_reads_back_as_the_same_examples(show, tmp_path):
    mpc_models("prepare", "scripts", *show, "-o", tmp_path / "a.jsonl", "--export-hla", tmp_path / "release")
    mpc_models("prepare", "hla-chat++", tmp_path / "release", *show[3:], "-o", tmp_path / "b.jsonl")

    def examples(corpus):
        return [
            (
                split,
                [(turn.speaker.upper(), turn.text) for turn in [*t.context(), t.turn]],
                [corpus.explanations.get(tag) for tag in t.conversation.personas[t.turn.speaker]],
            )
            for split in SPLITS
            for t in corpus.targets(split)
        ]

    assert examples(read_corpus(tmp_path / "b.jsonl")) == examples(read_corpus(tmp_path / "a.jsonl"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("S01E07.html", b"<p>Ada: Again.</p>", "episode Harbour/S01E07 is also in"),
        ("2x01.txt", b"Ada: Tea.\nBram: Caf\xe9.", "2x01.txt, line 2: not UTF-8"),
        ("scenes.jsonl", b'\n{"turns": [{"speaker": "A"}]}', "line 2: Object missing required field `text`"),
        ("more.tar", b"not an archive", "not a complete tar archive"),
    ],
)
def test_bad_scripts_are_named_and_nothing_is_written(show, tmp_path, name, content, message):
    (show[0] / name).write_bytes(content)
    assert message in mpc_models("prepare", "scripts", *show, "-o", tmp_path / "tv.jsonl", code=2).output
    assert not (tmp_path / "tv.jsonl").exists()


def test_an_unknown_show_is_named(show, tmp_path):
    result = mpc_models("prepare", "scripts", *show, "--show", "pier", "-o", tmp_path / "tv.jsonl", code=2)
    assert "lists nobody in pier" in result.output


def test_tags_are_chosen_by_explanation_and_then_by_rarity():
    both = Explanation("a", "b")
    known = {"Common": both, "Rare": both, "Half": Explanation("a")}
    cast = [Character("s", "A", ["Bare", "Half", "Common", "Rare", "Rare"]), Character("s", "B", ["common"])]
    assert tropes.choose_tags(cast, known, 3)[0].tropes == ["Rare", "Common", "Half"]


@pytest.mark.parametrize(
    "table",
    [
        "show\tspeaker\tcharacter\ns\tDoc\tAda Quay\n",
        "\ufeffCast\r\n;;\r\nCharacter;Show;Speaker\r\nada quay;S;DOC",
    ],
)
def test_labels_join_by_an_unambiguous_name_or_by_the_map_alone(tmp_path, table):
    ada, bram = characters = [Character("s", "Ada Quay", ["X"]), Character("s", "Mr. Bram Quay", ["Y"])]
    labels = ["ADA", "bram quay", "Quay", "Doc", "Ada Quay"]
    by_name = Cast(characters, [])
    assert [by_name.candidates("S", label) for label in labels] == [[ada], [bram], [ada, bram], [], [ada]]
    (tmp_path / "map.csv").write_bytes(table.encode())
    by_map = Cast(characters, tropes.read_speaker_map(tmp_path / "map.csv"))
    assert [by_map.candidates("S", label) for label in labels] == [[], [], [], [ada], [ada]]
    with pytest.raises(InputError, match="line 2: the characters file has no 'Eda'"):
        Cast(characters, [("line 2", "s", "Doc", "Eda")])


def release(tmp_path, *lines):
    path = tmp_path / "demo.test"
    path.write_text("".join("\t".join(line) + "\n" for line in lines))
    return read_hla([("test", path)], None, Dropped()).conversations


def test_the_responder_is_found_by_tags_and_otherwise_by_the_first_entry(tmp_path):
    context = "(A pier.)[u_sep]MR. QUAY: Tea &amp; cake?[u_sep]KID: (off) Yes!"
    quay, kid = "MR. QUAY OldSalt BFG OldSalt MR. QUAY: Tea &amp; cake?", "KID: (off) Yes!"
    conversations = release(
        tmp_path,
        [context, "Good.", f"{kid}[p_sep]{quay}", "OldSalt[resp_sep]BFG", "[[0, 1]]"],
        [context, "Good.", f"ADA UST Grump [p_sep]{quay}", "UST[resp_sep]Grump"],
        [context, "Good.", f"{kid}[p_sep]{quay}", ""],
        [context, "Good.", f"[p_sep]{quay}"],
        [context, "Good.", f"[p_sep]{quay}", "Grump"],
    )
    assert [(c.turns[-1].speaker, c.personas.get(c.turns[-1].speaker)) for c in conversations] == [
        ("MR. QUAY", ["OldSalt", "BFG"]),
        ("ADA", ["UST", "Grump"]),
        ("KID", None),
        (None, None),
        ("(responder)", ["Grump"]),
    ]
    assert [(turn.speaker, turn.text, turn.target) for turn in conversations[0].turns] == [
        (None, "(A pier.)", False),
        ("MR. QUAY", "Tea & cake?", False),
        ("KID", "(off) Yes!", False),
        ("MR. QUAY", "Good.", True),
    ]


def test_overlapping_lines_are_one_dialogue_in_any_order_but_a_shared_greeting_is_no_overlap(tmp_path):
    def line(*texts):
        return ["[u_sep]".join(f"A: {text}" for text in texts[:-1]), texts[-1], "", ""]

    a, b, c, d, e, x, y = (f"This is the rather long sentence {letter}." for letter in "abcdexy")
    lines = [line(c, d, e), line(x, "Hey.", "Hi."), line(a, b, c), line("Hey.", "Hi.", y), line(b, c, d)]
    ids = [conversation.dialogue_id for conversation in release(tmp_path, *lines)]
    assert ids == ["test-1", "test-2", "test-1", "test-4", "test-1"]


def test_a_release_saved_by_a_spreadsheet_gives_the_same_lines(tmp_path):
    lines = [['A: Say "no".', '"No."', "B Grump", "Grump"], ["A: Tea?", "Yes.", "", ""]]
    clean = release(tmp_path, *lines)
    assert clean[0].turns[-1].text == '"No."'
    for quoting, ending in [(csv.QUOTE_MINIMAL, "\r\n"), (csv.QUOTE_ALL, "\r")]:
        with (tmp_path / "saved").open("w", encoding="utf-8-sig", newline="") as stream:
            csv.writer(stream, delimiter="\t", quoting=quoting, lineterminator=ending).writerows(lines)
        assert read_hla([("test", tmp_path / "saved")], None, Dropped()).conversations == clean
    with pytest.raises(InputError, match="line 1: expected the columns in the order"):
        release(tmp_path, ["Yes.", "A: Tea?[u_sep]A: Now?", "", ""])


def test_the_responders_tags_match_in_any_case(tmp_path):
    [line] = release(tmp_path, ("ADA: Tea?", "Yes.", "ADA Wit ADA: Tea?[p_sep]BRAM OldSalt", "oldsalt"))
    assert line.turns[-1].speaker == "BRAM"


def test_a_header_row_of_the_release_is_no_example(tmp_path):
    line = ("ADA: Tea?", "Yes.", "BRAM OldSalt", "OldSalt")
    header = ("Context", "Response", "Personas", "Responder persona")
    assert release(tmp_path, header, line) == release(tmp_path, line)


def test_a_bad_release_line_and_a_file_without_a_split_are_named(tmp_path):
    with pytest.raises(InputError, match=r"demo\.test, line 2: has 2 of the 4"):
        release(tmp_path, ["A: a", "b", "", ""], ["A: a", "b"])
    (tmp_path / "latest.tsv").write_text("A: a\tb\t\t\n")
    result = mpc_models("prepare", "hla-chat++", tmp_path / "latest.tsv", "-o", tmp_path / "out", code=2)
    assert "--train, --dev or --test" in result.output


@pytest.mark.parametrize(
    ("path", "episodes", "utterances"),
    [
        ("friends/foreverdreaming_html.tar.xz", 227, 61_023),
        ("big_bang_theory/raw_text.tar.xz", 231, 50_157 * 231 / 225),
        ("gilmore_girls/raw_text.tar.xz", 154, 115_000),
    ],
)
def test_real_transcripts_give_the_utterances_of_their_parsed_copies(data, path, episodes, utterances):
    scenes = list(read_scenes([data / "tv" / path], None, Dropped()))
    assert len({scene.episode for scene in scenes}) == episodes
    assert sum(len(scene.lines) for scene in scenes) == pytest.approx(utterances, rel=0.05)


def test_the_real_sample_of_the_release_loads_and_gets_predictions(data):
    folder = data / "tv" / "hla_chatpp_sample"
    files = [("train", folder / "format_examples.tsv"), ("test", folder / "test_examples.jsonl")]
    corpus = read_hla(files, None, Dropped())
    rows = predict_rows(tiny("personatkg", corpus), corpus, corpus.targets("test"), Decoding(max_tokens=3))
    assert len(rows) == 477
    assert all(row["prediction"] and row["nll"] > 0 for row in rows)
    source = map(json.loads, (folder / "test_examples.jsonl").read_bytes().splitlines())
    for row, example in zip(rows, source, strict=True):
        assert (row.get("speaker") in row["personas"]) == bool(example["responder_persona"].strip())
