"""Metrics that know only English refuse other languages. The sample texts are model-written."""

import re
import shlex
import sys

import pytest

import mpc_eval
from mpc_eval.text.languages import other_language
from tests.helpers.scorer import saved, scores, system

OTHER = {
    "es": ["¿Quién lleva la tienda?", "Ya está en mi coche.", "No, no me gusta.", "Salimos a las siete."],
    "de": ["Wer nimmt das Zelt mit?", "Es ist schon in meinem Auto.", "Also gut, bis dann."],
    "nl": ["Wie neemt de tent mee?", "Die is al in mijn auto.", "Ik was te laat, of niet?"],
    "ru": ["Кто возьмёт палатку?", "Она уже у меня в машине."],
    "th": ["ใครจะเอาเต็นท์ไป"],
    "zh": ["我有3只猫。"],
}
ENGLISH = {
    "slang": [
        "omg ikr",
        "brb gtg",
        "nah fam idk tbh",
        "u coming 2nite?",
        "lmao gg wp",
        "ya sure thx",
        "afk sec",
    ],
    "irc": [
        "bob: sudo apt-get install xorg",
        "check /etc/fstab pls",
        "dmesg | grep usb",
        "nvidia drivers broke",
    ],
    "code": ["def mean(xs): return sum(xs) / len(xs)", "```sql\nSELECT nombre FROM tabla\n```", "import os"],
    "tags": ["DeadpanSnarker", "BigEater", "Cloudcuckoolander", "Femme Fatale", "Book Dumb"],
    "a quotation": ["In Chinese you would say 你好 to them.", "That is the only word that I know, sadly."],
    "no words": ["", "w1 w2 w3", "12345", "😀😀", ":-)"],
    "nothing": [],
}


@pytest.mark.parametrize("code", OTHER)
def test_other_languages_are_noticed(code):
    assert other_language(OTHER[code]) is not None


@pytest.mark.parametrize("kind", ENGLISH)
def test_unusual_english_is_not_another_language(kind):
    assert other_language(ENGLISH[kind]) is None


def test_first_person_english_does_not_load_the_classifier(monkeypatch):
    monkeypatch.setitem(sys.modules, "py3langid", None)  # importing it now fails
    persona = [
        "I repair old bicycles in my garage.",
        "I joke about everything.",
        "I teach and I collect maps.",
    ]
    assert other_language(persona) is None


def test_irc_logs_are_english(data):
    for path in sorted(data.glob("irc-disentanglement/test/*.ascii.txt"))[:3]:
        messages = re.findall(r"<.+?> (.+)", path.read_text())
        assert not any(other_language(messages[start : start + 20]) for start in range(0, 1000, 20))


@pytest.mark.parametrize(
    ("metrics", "named", "advised"),
    [
        ("relevance,novelty", {}, ["relevance"]),
        ("quality", {}, ["quality", "relevance"]),
        ("quality,bertscore", {"relevance": "mine"}, ["quality", "bertscore"]),
    ],
)
def test_a_default_model_stops_with_the_options_to_paste(metrics, named, advised):
    rows = [{"context": ["Hola."], "prediction": text, "reference": text} for text in OTHER["es"]]
    with pytest.raises(mpc_eval.InputError, match="knows only English") as error:
        scores(rows, metrics, models=named)
    options = shlex.split(str(error.value).partition(" pass ")[2])
    assert options[::2] == ["--model"] * len(advised)
    assert [option.partition("=")[0] for option in options[1::2]] == advised


def test_personas_in_another_language_need_their_own_stop_list(tmp_path):
    rows = [{"prediction": "我是的了。", "persona": "我是一个学生，我的猫睡了。"}]
    assert system(rows)["skipped"]["persona_f1"].startswith("needs --stopwords FILE")
    stopwords = saved(tmp_path, "zh.txt", "我\n是\n的\n了\n")
    assert scores(rows, "persona_f1", stopwords=stopwords) == {"persona_f1": 0}
