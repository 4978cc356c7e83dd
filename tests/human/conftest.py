import csv
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

import mpc_eval


@dataclass
class Study:
    """Made-up systems whose replies name their author and row, so that a test can play a rater who knows."""

    folder: Path

    @staticmethod
    def rows(system, size):
        return [
            {
                "id": f"r{n}",
                "prediction": f"{system} {n}" + " yes" * (n % 5),
                "reference": "yes yes yes yes",
                "context": ["Tea?"],
            }
            for n in range(size)
        ]

    def sample(self, systems=("old", "new"), size=200, **options):
        self.systems = {name: self.rows(name, size) for name in systems}
        self.sheet = mpc_eval.human_sample(self.systems, output=self.folder / "sheet.csv", n=size, **options)
        return self.read(self.sheet.path)

    @staticmethod
    def read(path):
        with Path(path).open(encoding="utf-8-sig", newline="") as stream:
            return list(csv.DictReader(stream))

    def save(self, name, lines, encoding="utf-8", **dialect):
        with (self.folder / name).open("w", encoding=encoding, errors="replace", newline="") as stream:
            writer = csv.DictWriter(stream, list(lines[0]), **dialect)
            writer.writeheader()
            writer.writerows(lines)
        return self.folder / name

    def filled(self, judge):
        """``judge(system, row)`` gives a rating; for a choice it names the winner, or None for a tie."""
        lines = self.read(self.sheet.path)
        for line in lines:
            shown = {side[-1]: line[side].split() for side in line if side.startswith("reply")}
            for column in (column for column in line if re.search(r"\(.*\)", column)):
                if "reply" in line:
                    line[column] = judge(shown["y"][0], int(shown["y"][1]))
                else:
                    [system] = {words[0] for words in shown.values()} - {"old"}
                    winner = judge(system, int(shown["A"][1]))
                    line[column] = next((side for side in "AB" if shown[side][0] == winner), "tie")
        return lines

    def score(self, *sheets, **options):
        return mpc_eval.human_score(*sheets, key=self.sheet.key, **options)


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)
