"""Files to time, made from real TV lines and Reddit posts, and kept between runs."""

import gzip
import json
import lzma
import random
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas

from benchmarks.real_outputs import GLOVE, data_folder
from benchmarks.speed import exports, producers
from mpc_eval.data.acts import CDSC_ACTS
from mpc_eval.support.downloads import cache_dir
from mpc_eval.support.files import atomic_write, open_input

NAMES = ("Ana", "Bo", "Cy", "Dara", "Eli", "Fen")


def folder() -> Path:
    return cache_dir() / "benchmarks"


def _lines(path: Path) -> list[bytes]:
    with open_input(path) as stream:
        return stream.readlines()


@cache
def _tv_lines() -> list[str]:
    scenes = (line for path in sorted(data_folder().glob("tv/*/scenes.jsonl.xz")) for line in _lines(path))
    turns = (turn for scene in scenes for turn in json.loads(scene)["turns"])
    return list(dict.fromkeys(turn["text"] for turn in turns if turn["speaker"]))


@cache
def _reddit_posts() -> list[str]:
    threads = _lines(data_folder() / "cdsc/coarse_discourse_dump_reddit.json.gz")
    return [post["body"] for thread in threads for post in json.loads(thread)["posts"] if post.get("body")]


@cache
def _chinese_lines() -> list[str]:
    """Each word becomes two Han characters, so lengths and frequencies stay those of dialogue."""

    @cache
    def han(word: str) -> str:
        return "".join(chr(0x4E00 + code) for code in random.Random(word).sample(range(3500), 2))

    return ["".join(map(han, line.lower().split())) + "。" for line in _tv_lines()]


def _rows(kind: str, size: int, system: int) -> Iterator[dict]:
    """Systems share everything but their predictions. Each row is a fresh random pair of texts."""
    gold, own = random.Random(0), random.Random(1 + system)
    texts = {"reddit": _reddit_posts, "chinese": _chinese_lines}.get(kind, _tv_lines)()
    cast = {f"P{i}": " ".join(gold.choices(texts, k=170 if kind == "personas" else 5)) for i in range(40)}
    history = texts[:1]
    for index in range(size):
        row = {"id": index, "prediction": own.choice(texts), "reference": gold.choice(texts)}
        if kind == "long":
            row |= {
                "prediction": " ".join(own.choices(texts, k=170)),
                "reference": " ".join(gold.choices(texts, k=17)),
            }
        elif kind == "references":
            row["references"] = [row.pop("reference"), *gold.choices(texts, k=4)]
        elif kind == "slices":
            row["topic"] = f"topic {gold.randrange(5000)}"
        elif kind == "personas":
            row["persona"] = cast[f"P{gold.randrange(40)}"]
        elif kind == "rated":
            people = gold.randint(1, 5)
            row |= {"judge": people + own.gauss(0, 1), "people": people if gold.random() < 0.2 else None}
        elif kind == "ranked":
            row |= {
                "candidate_scores": [round(own.random(), 4) for _ in range(10)],
                "gold_candidate": index % 10,
            }
            row |= {"nll": own.uniform(10, 60), "n_bytes": len(row["reference"].encode())}
        elif kind == "runs":
            row |= {"id": index // 4, "run": index % 4, "reference": texts[index // 4]}
        elif kind == "thinking":
            row["prediction"] = (
                f"<think>{' '.join(own.choices(texts, k=5))}</think>{row['prediction']}<|im_end|>"
            )
        elif kind == "timing":
            row["should_reply"] = gold.random() < 0.5
            row["prediction"] = own.choice([row["prediction"], ""])
        elif kind == "attribution":
            row |= {"attribution": gold.choice(NAMES), "predicted_attribution": own.choice(NAMES)}
        elif kind == "scenes":
            row["context"] = [{"speaker": gold.choice(NAMES), "text": text} for text in history]
            history = [*history[-9:], row["reference"]] if index % 20 else [row["reference"]]
        elif kind in producers.OF_REPLIES:
            row = producers.OF_REPLIES[kind](row | {"prompt": gold.choice(texts)})
        elif kind == "full":
            party, tokens = gold.sample(sorted(cast), 4), len(row["reference"].split()) + 1
            row |= {"dialogue_id": index // 8, "speaker": party[0], "addressee": party[1]}
            row |= {"predicted_speaker": own.choice(party), "predicted_addressee": own.choice(party)}
            row |= {"act": gold.choice(CDSC_ACTS), "predicted_act": own.choice(CDSC_ACTS)}
            row |= {"nll": tokens * own.uniform(2, 6), "n_tokens": tokens, "n_correct": own.randrange(tokens)}
            row["personas"] = {name: cast[name] for name in party}
            row["context"] = [
                {
                    "speaker": party[turn % 4],
                    "text": gold.choice(texts),
                    "reply_to": turn - 1 if turn else None,
                }
                for turn in range(10)
            ]
        yield row


def _conversations(kind: str, size: int, system: int) -> Iterator[dict]:
    """``size`` turns. A tenth each ask a member something, repeat an earlier turn, or contain a speaker label."""
    own, length = random.Random(1 + system), min(size, 10_000 if kind == "long_turns" else 10)
    for index in range(size // length):
        texts: list[str] = []
        for _ in range(length):
            text, other = own.choice(_tv_lines()), own.choice(NAMES)
            faults = [f"{other}, {text[:-1]}?", own.choice(texts or [text]), f"{text}\n{other}: Fine."]
            texts.append(faults[fault] if (fault := own.randrange(10)) < len(faults) else text)
        row = {"id": index, "turns": [{"speaker": own.choice(NAMES), "text": text} for text in texts]}
        yield producers.OF_CONVERSATIONS.get(kind, dict)(row)


def _export(kind: str, size: int) -> Path:
    """Readers recognise some exports by the file's name, so each has a folder."""
    own = folder() / f"{kind}-{size}"
    if not own.exists():
        folder().mkdir(parents=True, exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=folder()))
        exports.WRITERS[kind](exports.channel(size), unfinished)
        unfinished.rename(own)
    return next(own.iterdir())


def workload(kind: str, size: int, system: int = 0, suffix: str = ".jsonl") -> Path:
    """``kind`` is tv, reddit, chinese, a producer, an export, or another of those that ``_rows`` knows."""
    if kind in exports.WRITERS:
        return _export(kind, size)
    path = folder() / f"{kind}-{size}-{system}{suffix}"
    if path.exists():
        return path
    whole = kind in ("turns", "long_turns", *producers.OF_CONVERSATIONS)
    rows = (_conversations if whole else _rows)(kind, size, system)
    with atomic_write(path) as stream:
        if suffix == ".jsonl":
            stream.writelines(json.dumps(row).encode() + b"\n" for row in rows)
        elif suffix in (".hyp", ".ref"):
            stream.writelines(
                row["prediction" if suffix == ".hyp" else "reference"].encode() + b"\n" for row in rows
            )
        elif suffix == ".log":
            for row in rows:
                number, reply = row["id"], row["prediction"]
                lines = f"S-{number}\thello\nT-{number}\t{row['reference']}\nH-{number}\t-1.0\t{reply}\n"
                stream.write(f"{lines}D-{number}\t-1.0\t{reply}\n".encode())
        elif suffix == ".xlsx":
            pandas.DataFrame(rows).replace("^=", "", regex=True).to_excel(stream, index=False)
        elif suffix == ".jsonl.gz":
            stream.write(gzip.compress(workload(kind, size, system).read_bytes(), 1))
        elif kind == "inspect":
            log = {"version": 2, "eval": {"run_id": "1", "task": "chat", "model": "model"}}
            stream.write(json.dumps(log | {"samples": list(rows)}).encode())
        elif suffix == ".json":
            stream.write(json.dumps(list(rows)).encode())
        else:
            getattr(pandas.DataFrame(rows), f"to_{suffix[1:]}")(stream, index=False)
    return path


def vectors() -> Path:
    """GloVe's 50,000 commonest words, projected at random to 300 dimensions. A copy for numpy lies beside it."""
    path = folder() / "vectors-300.txt"
    if not path.exists():
        with lzma.open(data_folder() / GLOVE, "rt") as lines:
            words, numbers = zip(*(line.split(" ", 1) for line in lines), strict=True)
        matrix = np.loadtxt(numbers) @ np.random.default_rng(0).normal(0, 0.1, (50, 300))
        with atomic_write(path.with_suffix(".npz")) as stream:
            np.savez(stream, words=words, matrix=matrix.round(4).astype(np.float32))
        with atomic_write(path) as stream:
            for word, row in zip(words, matrix.round(4).tolist(), strict=True):
                stream.write(f"{word} {' '.join(map(str, row))}\n".encode())
    return path
