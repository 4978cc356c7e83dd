"""Builders and text strategies for the scorer's tests."""

import json
import random
from pathlib import Path

import pytest
from hypothesis import strategies as st

import mpc_eval

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"

_PIECES = [
    *(
        "a",
        "b",
        "c",
        "The",
        "the",
        "don't",
        "it's",
        "cannot",
        "gonna",
        "dogs'",
        "'tis",
        "U.S.",
        "running",
        "runs",
    ),
    *(
        "1",
        "25",
        "3.5",
        "1,000",
        ".",
        ",",
        "...",
        "-",
        "--",
        "?",
        "!",
        ":",
        ";",
        '"',
        "'",
        "''",
        "``",
        "(",
        ")",
    ),
    *("&amp;", "&lt;", "&quot;", "<skipped>", "$", "_", "/", "-\n", "\n", "\t", "\x1e", "\x1c"),
    *[" "] * 16,
]
_UNICODE = [
    "é",
    "É",
    "e\u0301",
    "привет",
    "Σ",
    "İ",
    "你好",
    "’",
    "“",
    "…",
    "\xa0",
    "\u2028",
    "\u3000",
    "😀",
    "٣",
]

word_texts = st.one_of(
    *(st.lists(st.sampled_from("abcd"), min_size=n, max_size=n + 25) for n in (0, 0, 50, 110))
).map(" ".join)
ascii_texts = st.one_of(word_texts, st.lists(st.sampled_from(_PIECES), max_size=25).map("".join))
any_texts = st.one_of(
    ascii_texts, st.lists(st.sampled_from(_PIECES + _UNICODE * 2), max_size=25).map("".join)
)


def rows_of(texts, references=3):
    row = st.fixed_dictionaries(
        {"prediction": texts, "references": st.lists(texts, min_size=1, max_size=references)}
    )
    return st.lists(row, min_size=1, max_size=5)


def scores(rows, metrics=None, **options):
    return mpc_eval.score(rows, metrics=metrics, **options).scores()


def one(prediction, reference, metrics=None, **options):
    return scores([{"prediction": prediction, "reference": reference}], metrics, **options)


def system(source, **options):
    return mpc_eval.score({"s": source}, **options).to_dict()["systems"][0]


def saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def write(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def made_up(size, seed=0, skill=0.5, dialogue=None):
    """A system that copies each word of the reference with the chance ``skill``. References ignore the seed."""
    gold, own, words = random.Random(0), random.Random(seed + 1), [f"w{i}" for i in range(60)]
    rows = []
    for index in range(size):
        reference = gold.choices(words, k=gold.randint(3, 12))
        reply = [
            word if own.random() < skill else own.choice(words) for word in reference[own.randint(0, 1) :]
        ]
        row = {"id": index, "prediction": " ".join(reply), "reference": " ".join(reference)}
        row |= {
            "n_tokens": len(reference),
            "nll": len(reference) * own.uniform(2, 4),
            "speaker": gold.choice("ABC"),
        }
        row |= {"act": gold.choice("xyz"), "predicted_act": own.choice("xyz")}
        rows.append(row | ({"dialogue_id": index // dialogue} if dialogue else {}))
    return rows


def close(value):
    """Equal to the same JSON, up to rounding."""
    if isinstance(value, dict):
        return {key: close(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(close, value))
    return pytest.approx(value, rel=1e-4) if isinstance(value, float) else value
