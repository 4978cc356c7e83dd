"""Whether each learned metric tells apart what it claims to, on real conversations.

python -m benchmarks.experiments.learned_checks [quality] [relevance] [novelty] [voice] [consistency]

Prints the tables of docs/results/learned.md, in about twelve minutes on one core.
One reply is drawn from each conversation, so that the tests' rows are independent.
"""

import json
import lzma
import random
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from scipy import stats

import mpc_eval
from benchmarks.experiments import learned_data as corpora
from benchmarks.experiments.learned_data import Chat, record
from benchmarks.real_outputs import GLOVE, data_folder

CORPORA = {
    "DailyDialog": corpora.daily_dialog,
    "TV": corpora.tv,
    "Molweni": corpora.molweni,
    "IRC": corpora.irc,
    "CDSC": corpora.cdsc,
}
_LONGEST_CONTEXT = 20


def draw(chats: Iterable[Chat], size: int, fits: Callable[[Chat, int], object]) -> list[tuple[Chat, int]]:
    chance, drawn = random.Random(0), []
    for chat in chats:
        if places := [i for i in range(2, min(len(chat), _LONGEST_CONTEXT + 1)) if fits(chat, i)]:
            drawn.append((chat, chance.choice(places)))
    return chance.sample(drawn, min(size, len(drawn)))


def scores(metric: str, rows: list[dict], replies: dict[str, list[str]]) -> dict[str, np.ndarray]:
    """Each row's score, for each named set of replies."""
    systems = {
        name: [row | {"prediction": reply} for row, reply in zip(rows, own, strict=True)]
        for name, own in replies.items()
    }
    table = mpc_eval.score(systems, metrics=metric, per_row=True).per_row
    return {
        name: np.array([row[metric] for row in table if row["system"] == name], float) for name in replies
    }


def print_against_first(title: str, found: dict[str, dict[str, np.ndarray]]) -> None:
    """Mean scores, with the p-value of a paired t-test against the first kind of reply."""
    print(f"\n| {title} | {' | '.join(found)} |\n|:--|{'--:|' * len(found)}")
    first, *others = next(iter(found.values()))
    print(f"| {first} | {' | '.join(f'{each[first].mean():.1f}' for each in found.values())} |")
    for kind in others:
        cells = (
            f"{each[kind].mean():.1f} (p = {stats.ttest_rel(each[first], each[kind]).pvalue:.0e})"
            for each in found.values()
        )
        print(f"| {kind} | {' | '.join(cells)} |", flush=True)


def quality(data: Path) -> None:
    found, chance = {}, random.Random(0)
    for name in ("DailyDialog", "TV", "Molweni"):
        drawn = draw(CORPORA[name](data), 60, lambda chat, i: 4 <= len(chat[i].text.split()) <= 30)
        rows = [record(*each) for each in drawn]
        true = [row["prediction"] for row in rows]
        replies = {
            "the true reply": true,
            "I don't know.": ["I don't know."] * len(rows),
            "That sounds great! Tell me more.": ["That sounds great! Tell me more."] * len(rows),
            "the last turn repeated": [row["context"][-1]["text"] for row in rows],
            "another row's reply": true[1:] + true[:1],
            "its words shuffled": [
                " ".join(chance.sample(words, len(words))) for words in map(str.split, true)
            ],
            "its first four words looping": [" ".join(reply.split()[:4] * 3) for reply in true],
        }
        found[name] = scores("quality", rows, replies)
    print_against_first("Quality of", found)


def _later_replies(chat: Chat, index: int) -> list[str]:
    return [each.text for each in chat[index + 1 :] if each.parent != chat[index].parent]


def relevance(data: Path) -> None:
    def fits(chat: Chat, index: int) -> bool:
        return chat[index].parent not in (None, index - 1) and bool(_later_replies(chat, index))

    print(
        "\n| Prefers the true reply | Rows | By the answered turn | By the last turn | p |\n|:--|--:|--:|--:|--:|"
    )
    chance = random.Random(0)
    readers = CORPORA | {"Molweni": corpora.all_of_molweni}
    samples = {name: draw(readers[name](data), sys.maxsize, fits) for name in ("Molweni", "IRC", "CDSC")}
    for name, drawn in samples.items():
        rows = [record(*each) for each in drawn]
        replies = {
            "true": [row["prediction"] for row in rows],
            "later": [chance.choice(_later_replies(*each)) for each in drawn],
        }
        wins = []
        for version in (rows, [row | {"reply_to": None} for row in rows]):
            found = scores("relevance", version, replies)
            wins.append(50 + 50 * np.sign(found["true"] - found["later"]))
        p = stats.ttest_rel(*wins).pvalue
        print(
            f"| {name} | {len(rows)} | {wins[0].mean():.1f}% | {wins[1].mean():.1f}% | {p:.0e} |", flush=True
        )

    with lzma.open(data / "ratings/dailydialog-plusplus/test.json.xz") as stream:
        chats = list(map(json.loads, stream))[:300]
    kinds = ("positive", "random_negative", "adversarial_negative")
    replies = {kind: [chat[f"{kind}_responses"][0] for chat in chats] for kind in kinds}
    found = scores("relevance", [{"context": chat["context"]} for chat in chats], replies)
    for kind in kinds[1:]:
        print(f"DailyDialog++, AUC against the {kind}: {auc(found['positive'], found[kind]):.3f}")


def _rewording(data: Path) -> Callable[[str], str]:
    """Puts the nearest GloVe word for every second long word, and adds an opening."""
    with lzma.open(data / GLOVE, "rt") as stream:
        entries = [line.split() for line in stream]
    places = {entry[0]: place for place, entry in enumerate(entries)}
    matrix = np.array([entry[1:] for entry in entries], np.float32)
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)

    def reword(text: str) -> str:
        words = text.lower().split()
        for index in [i for i, word in enumerate(words) if len(word) > 3 and word in places][::2]:
            words[index] = entries[np.argpartition(-matrix @ matrix[places[words[index]]], 1)[1]][0]
        return "I mean, " + " ".join(words)

    return reword


def novelty(data: Path) -> None:
    found, chance, reword = {}, random.Random(0), _rewording(data)
    for name in ("DailyDialog", "TV", "Molweni"):
        rows = [record(*each) for each in draw(CORPORA[name](data), 100, lambda _, i: i <= 8)]
        true = [row["prediction"] for row in rows]
        repeated = [chance.choice(row["context"])["text"] for row in rows]
        replies = {
            "the true reply": true,
            "a turn repeated": repeated,
            "a turn reworded": list(map(reword, repeated)),
            "another row's reply": true[1:] + true[:1],
        }
        found[name] = scores("novelty", rows, replies)
    print_against_first("Novelty of", found)


def voice(data: Path) -> None:
    def fits(chat: Chat, index: int) -> bool:
        speakers = {each.speaker for each in chat[:index]}
        return len(speakers) > 1 and chat[index].speaker in speakers

    print("\n| Voice | Rows | True replies | Other rows' replies | Chance | p |\n|:--|--:|--:|--:|--:|--:|")
    for name in ("TV", "IRC"):
        rows = [record(*each) for each in draw(CORPORA[name](data), 400, fits)]
        true = [row["prediction"] for row in rows]
        found = scores("voice", rows, {"true": true, "other": true[1:] + true[:1]})
        chance = scores("voice_chance", rows, {"true": true})["true"]
        cells = " | ".join(f"{each.mean():.1f}" for each in (found["true"], found["other"], chance))
        print(
            f"| {name} | {len(rows)} | {cells} | {stats.ttest_rel(found['true'], chance).pvalue:.0e} |",
            flush=True,
        )


def auc(higher: np.ndarray, lower: np.ndarray) -> float:
    return stats.mannwhitneyu(higher, lower).statistic / (len(higher) * len(lower))


def consistency(data: Path) -> None:
    """Every second chat: the others chose the recipe."""
    rows = corpora.decode(data)[1::2]
    found = scores("consistency", rows, {"bot": [row["prediction"] for row in rows]})["bot"]
    counted = ~np.isnan(found)  # in the others, the bot had not spoken before
    found, contradicts = found[counted], np.array([row["contradicts"] for row in rows])[counted]
    sound, faulty = found[~contradicts], found[contradicts]
    print(
        f"\nDECODE, {len(found)} chats: AUC {auc(sound, faulty):.3f}; means {sound.mean():.1f} and {faulty.mean():.1f}"
    )


if __name__ == "__main__":
    checks = {check.__name__: check for check in (quality, relevance, novelty, voice, consistency)}
    for chosen in sys.argv[1:] or checks:
        checks[chosen](data_folder())
