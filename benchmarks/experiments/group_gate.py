"""How often does the default gate fail two equal groups, and a group with a planted fault?

Each trial draws both logs independently, with replacement, from the conversations of one system. A fault is planted
in a random 5% of the new log's turns, or one random member of each conversation loses all turns. That member is
"silent" if the logs list their participants, and "missing" if they do not.
"""

import argparse
import random
import warnings
from collections.abc import Callable, Sequence

from msgspec.structs import replace

import mpc_eval
from benchmarks import group_data
from mpc_eval.data.conversation import Conversation, Turn

FAULTY_SHARE = 0.05
LONGEST = 30
CORPORA = {
    "tv": lambda: group_data.tv(["frasier"]),
    "syndisco": lambda: group_data.groups("syndisco"),
    "werewolf": lambda: group_data.groups("aiwolf"),
}
Log = list[list[Turn]]
Rewrite = Callable[[list[Turn], int], list[str]]
"""The faulty texts that could replace the turn at a position."""


def _others(turns: Sequence[Turn], position: int) -> list[str]:
    return sorted({turn.speaker for turn in turns if turn.speaker} - {turns[position].speaker})


def _impersonating(turns: list[Turn], position: int) -> list[str]:
    return [f"{turns[position].text}\n{name}: I see what you mean." for name in _others(turns, position)]


def _echoing(turns: list[Turn], position: int) -> list[str]:
    return [turn.text for turn in turns[:position] if len(turn.text.split()) >= 8]


def _asking_in_vain(turns: list[Turn], position: int) -> list[str]:
    others = _others(turns, position)
    length = len(others) + 1
    following = [turn.speaker for turn in turns[position + 1 :] if turn.speaker and turn.text.strip()][
        :length
    ]
    return [
        f"{name}, what do you think?" for name in others if len(following) == length and name not in following
    ]


def _planted(rewrite: Rewrite) -> Callable[[Log, random.Random], Log]:
    def plant(log: Log, draw: random.Random) -> Log:
        log = [list(turns) for turns in log]
        places = [
            (turns, place) for turns in log for place, turn in enumerate(turns) if turn.target and turn.text
        ]
        remaining = round(FAULTY_SHARE * len(places))
        for turns, place in draw.sample(places, len(places)):
            if remaining and (texts := rewrite(turns, place)):
                turns[place], remaining = replace(turns[place], text=draw.choice(texts)), remaining - 1
        return log

    return plant


def _silenced(log: Log, draw: random.Random) -> Log:
    members = [
        draw.choice(sorted({turn.speaker for turn in turns if turn.target and turn.text})) for turns in log
    ]
    return [
        [turn for turn in turns if turn.speaker != member] for turns, member in zip(log, members, strict=True)
    ]


CASES = {
    "Equal": lambda log, _: log,
    "Impersonation": _planted(_impersonating),
    "Echo": _planted(_echoing),
    "Unanswered": _planted(_asking_in_vain),
    "Silent": _silenced,
    "Missing": _silenced,
}


def _excerpts(conversations: Sequence[Conversation]) -> Log:
    """Conversations of three or more speakers, cut to a length that keeps a trial fast."""
    openings = (each.turns[:LONGEST] for each in conversations)
    return [
        turns
        for turns in openings
        if len(turns) >= 12 and len({turn.speaker for turn in turns} - {None}) >= 3
    ]


def _listed(turns: Sequence[Turn], case: str) -> list[str]:
    return [turn.speaker for turn in turns if turn.speaker and case == "Silent"]


def failure_rate(pools: Sequence[Log], case: str, size: int, same_ids: bool, trials: int) -> float:
    draw, failures = random.Random(f"{case} {size} {same_ids}"), 0
    for _ in range(trials):
        pool = draw.choice(pools)
        old, new = draw.choices(pool, k=size), draw.choices(pool, k=size)
        records = [
            {"id": number + (0 if same_ids else size), "turns": faulty, "participants": _listed(turns, case)}
            for number, (turns, faulty) in enumerate(zip(new, CASES[case](new, draw), strict=True))
        ]
        failures += not mpc_eval.gate(
            records, [{"id": number, "turns": turns} for number, turns in enumerate(old)]
        )
    return 100 * failures / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=CORPORA)
    parser.add_argument("--conversations", type=int, default=40)
    parser.add_argument("--trials", type=int, default=200, help="for equal groups; each fault gets a fifth")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    conversations = CORPORA[given.corpus]()
    systems = dict.fromkeys(each.meta.get("system") for each in conversations)
    pools = [
        _excerpts([each for each in conversations if each.meta.get("system") == name]) for name in systems
    ]
    print(f"| Corpus | Ids | {' | '.join(given.cases)} |")
    for same_ids in (True, False):
        rates = [
            failure_rate(
                pools, case, given.conversations, same_ids, given.trials // (1 if case == "Equal" else 5)
            )
            for case in given.cases
        ]
        cells = " | ".join(f"{rate:.1f}" for rate in rates)
        print(f"| {given.corpus} | {'same' if same_ids else 'different'} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
