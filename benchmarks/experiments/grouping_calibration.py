"""How often do two equal systems get a verdict on real TV rows that have no dialogue ids?

python -m benchmarks.experiments.grouping_calibration [--trials N]

Each test set is 20 random scenes of 15 rows. In each scene, each system has its own skill, drawn from the same
distribution: the share of the reference's words that it copies. The systems are therefore equal, but the rows of
a scene are correlated. The default 1,000 trials take about two minutes.
"""

import argparse
import random
import sys
import warnings
from collections.abc import Callable
from statistics import median

import mpc_eval
from benchmarks.experiments.learned_data import Chat, tv
from benchmarks.real_outputs import data_folder

SCENES, ROWS = 20, 15
TARGET = 0.07
_INSTRUCTION = "You play a character in a television series.\nStay in character, and answer briefly."


def _turns(messages: Chat) -> list[dict]:
    return [{"speaker": each.speaker, "text": each.text} for each in messages]


def _prompt(scene: Chat, index: int) -> str:
    lines = (f"{each.speaker}: {each.text}" for each in scene[max(0, index - 8) : index])
    return "\n".join([_INSTRUCTION, *lines, "Write the next line.", "Reply:"])


def _chat(scene: Chat, index: int) -> list[dict]:
    opening = [{"role": "system", "content": _INSTRUCTION}, {"role": "user", "content": "Hello"}]
    return opening + [{"role": "user", "content": each.text} for each in scene[:index]]


CONTEXTS: dict[str, Callable[[Chat, int], object]] = {
    "All earlier turns": lambda scene, index: _turns(scene[:index]),
    "The last 3 turns": lambda scene, index: _turns(scene[max(0, index - 3) : index]),
    "The last turn": lambda scene, index: _turns(scene[index - 1 : index]),
    "The last 8 turns, in a prompt template": _prompt,
    "All earlier turns, after a system prompt and a greeting": _chat,
}


def replies(scenes: list[Chat], draw: random.Random) -> list[str]:
    texts = []
    for scene in scenes:
        skill = draw.uniform(0.3, 0.6)
        for turn in scene[1 : ROWS + 1]:
            texts.append(" ".join(word if draw.random() < skill else "well" for word in turn.text.split()))
    return texts


def trial(scenes: list[Chat], draw: random.Random) -> dict[str, tuple[bool, int]]:
    """For each form of the rows, whether there was a verdict, and the number of units."""
    places = [(number, index) for number in range(len(scenes)) for index in range(1, ROWS + 1)]
    order = draw.sample(range(len(places)), len(places))
    systems = {name: replies(scenes, draw) for name in "ab"}
    forms = {"None, with `dialogue_id`": [{"dialogue_id": number} for number, _ in places]}
    forms["None, so rows are not grouped"] = [{}] * len(places)
    for name, context in CONTEXTS.items():
        forms[name] = [{"context": context(scenes[number], index)} for number, index in places]
    found = {}
    for name, fields in forms.items():
        rows = [each | {"reference": scenes[n][i].text} for each, (n, i) in zip(fields, places, strict=True)]
        sources = {key: [rows[i] | {"prediction": own[i]} for i in order] for key, own in systems.items()}
        result = mpc_eval.compare(sources, metrics="rougeL")
        found[name] = result.comparisons[0].p <= 0.05, result.systems[0].units
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials, draw = parser.parse_args().trials, random.Random(0)
    warnings.simplefilter("ignore", mpc_eval.EvaluationWarning)
    scenes = [scene for scene in tv(data_folder()) if len(scene) > ROWS]
    results = [trial(draw.sample(scenes, SCENES), draw) for _ in range(trials)]
    print("| Context of each row | False verdicts | Median units |\n|---|--:|--:|")
    missed = []
    for name in results[0]:
        verdicts, units = zip(*(each[name] for each in results), strict=True)
        print(f"| {name} | {sum(verdicts) / trials:.1%} | {median(units):.0f} |")
        if name in CONTEXTS and sum(verdicts) > TARGET * trials:
            missed.append(name)
    sys.exit(f"Above {TARGET:.0%}: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
