"""A record of what a reader excluded, and why."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import click
import msgspec

from mpc_eval.support.errors import printable
from mpc_eval.support.files import atomic_write


def report_counts(counts: Mapping[str, int]) -> None:
    """Say how often a reader dropped or changed something."""
    for what, count in counts.items():
        if count:
            click.echo(f"{count:,} {what}", err=True)


class Dropped:
    def __init__(self) -> None:
        self.by_reason: dict[str, list[tuple[str, str]]] = defaultdict(list)

    def add(self, reason: str, place: str, text: str = "") -> None:
        self.by_reason[reason].append((place, text))

    def summary(self) -> str:
        lines = ["Excluded:" if self.by_reason else "Nothing was excluded."]
        for reason, entries in sorted(self.by_reason.items(), key=lambda item: -len(item[1])):
            place, text = entries[0]
            first = f"{place}: {text[:60]}" if text else place
            lines.append(printable(f"{len(entries):>9,}  {reason} (first: {first})"))
        return "\n".join(lines)

    def write(self, path: Path) -> None:
        with atomic_write(path) as stream:
            for reason, entries in self.by_reason.items():
                rows = [{"reason": reason, "place": place, "text": text} for place, text in entries]
                stream.write(msgspec.json.Encoder().encode_lines(rows))
