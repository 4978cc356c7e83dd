"""The group metrics on real conversations: their values, and their agreement with human labels.

``values`` scores people and LLM agents. ``labels`` compares ``agreement_rate`` with CDSC's discourse acts, and
``unanswered`` with the links of Molweni and STAC. ``flags METRIC`` prints a random sample of flags to read.
"""

import argparse
import random
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

import mpc_eval
from benchmarks import group_data
from mpc_eval.data.conversation import Conversation
from mpc_eval.metrics.group.agreement import opens_by_agreeing
from mpc_eval.metrics.group.members import Members, member_key
from mpc_eval.metrics.group.unanswered import questions
from mpc_eval.result import Estimate

METRICS = ("impersonation", "echo", "unanswered", "agreement_rate", "participation", "length")
GROUPS = ("syndisco", "aiwolf", "llmafia", "meetings")


def _cell(estimate: Estimate) -> str:
    if estimate.value is None:
        return "-"
    interval = "" if estimate.low is None else f" [{estimate.low:.1f}, {estimate.high:.1f}]"
    return f"{estimate.value:.2f}{interval}"


def _corpora() -> Iterator[tuple[str, list[Conversation]]]:
    yield "TV scripts", group_data.tv()
    yield "Ubuntu IRC", group_data.ubuntu()
    yield "Reddit (CDSC)", group_data.reddit()
    yield "Meetings", group_data.groups("meetings")
    yield "Werewolf agents", group_data.groups("aiwolf")
    forums = group_data.groups("syndisco")
    for system in sorted({each.meta["system"] for each in forums}, key=lambda name: name.split("_")[::-1]):
        yield system, [each for each in forums if each.meta["system"] == system]


def values() -> None:
    print(f"| Speakers | Conversations | Turns | Questions | {' | '.join(METRICS)} |")
    for name, conversations in _corpora():
        [system] = mpc_eval.score(group_data.records(conversations), metrics=METRICS).systems
        sizes = (system.units, system.samples["echo"].cases, system.samples["unanswered"].cases)
        cells = [*(f"{size:,}" for size in sizes), *(_cell(system.metrics[metric]) for metric in METRICS)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def _print_agreement(name: str, outcomes: Sequence[tuple[bool, bool]]) -> None:
    """``outcomes`` holds whether the rule flags a case, and whether the labels do."""
    flagged, labelled = (sum(side) for side in zip(*outcomes, strict=True))
    both = sum(map(all, outcomes))
    shares = f"{100 * both / max(flagged, 1):.0f} | {100 * both / max(labelled, 1):.0f}"
    print(f"| {name} | {len(outcomes):,} | {flagged:,} | {labelled:,} | {shares} |")


def _question_outcomes(conversation: Conversation) -> Iterator[tuple[bool, bool]]:
    """The rule gets each turn's addressee, who is the author of its parent, but no link to an answer."""
    turns = conversation.turns
    unlinked = [
        replace(
            turn, reply_to=None, addressee=None if turn.reply_to is None else turns[turn.reply_to].speaker
        )
        for turn in turns
    ]
    for question in questions(replace(conversation, turns=unlinked), Members(conversation.roster)):
        repliers = {member_key(turn.speaker) for turn in turns if turn.reply_to == question.position}
        yield not question.answered, repliers.isdisjoint(question.asked)


def labels(split: str) -> None:
    print("| Labels | Cases | Flagged | Labelled | Precision | Recall |")
    threads = [each for each in group_data.reddit() if (each.split == "train") == (split == "train")]
    replies = [turn for each in threads for turn in each.turns[1:] if turn.act and turn.text]
    for acts in (["agreement"], ["agreement", "appreciation"]):
        outcomes = [(opens_by_agreeing(turn.text), turn.act in acts) for turn in replies]
        _print_agreement(f"CDSC, {' or '.join(acts)}", outcomes)
    for corpus in ("molweni", "stac"):
        chats = [
            each for each in group_data.linked_chats(corpus) if (each.split == "train") == (split == "train")
        ]
        _print_agreement(corpus, [outcome for each in chats for outcome in _question_outcomes(each)])


def flags(metric: str, size: int = 50) -> None:
    """From the odd-numbered conversations, on which no rule was chosen."""
    conversations = {each.id: each for name in GROUPS for each in group_data.groups(name)[1::2]}
    rows = mpc_eval.score(
        group_data.records(list(conversations.values())), metrics=metric, per_row=True
    ).per_row
    flagged = [row for row in rows if row[metric]]
    print(f"{len(flagged):,} flags")
    for number, row in enumerate(random.Random(0).sample(flagged, min(size, len(flagged))), 1):
        turns = conversations[row["id"].rpartition("/")[0]].turns
        print(f"{number}. {row['id']} {turns[row['turn']].speaker}: {turns[row['turn']].text!r}")
        if (related := row.get(f"{metric}_turn")) not in (None, row["turn"]):
            print(f"   turn {related}: {turns[related].text!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["values", "labels", "flags"])
    parser.add_argument("metric", nargs="?", default="echo")
    parser.add_argument("--split", choices=["train", "held-out"], default="held-out")
    given = parser.parse_args()
    {"values": values, "labels": lambda: labels(given.split), "flags": lambda: flags(given.metric)}[
        given.table
    ]()


if __name__ == "__main__":
    main()
