"""Whether a system should have replied, and which replies mean that it stayed silent."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from mpc_eval.data import values
from mpc_eval.support.arrays import Bools

_ANSWERS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Timing(NamedTuple):
    """The gold decision and the system's decision in each row. All three are False in a row without a label."""

    should_reply: Bools
    should_not_reply: Bools
    silent: Bools


def should_reply(value: Any) -> bool | None:
    """Convert a value of the field ``should_reply``. An empty cell has no label."""
    answer = values.name(value)
    if answer is not None and answer.lower() not in _ANSWERS:
        raise ValueError("true or false")
    return None if answer is None else _ANSWERS[answer.lower()]


class SilenceMarkers:
    """The texts of ``--silence``. Letter case, surrounding spaces and a final full stop are ignored."""

    def __init__(self, markers: str | Iterable[str] | None = None) -> None:
        self.markers = frozenset(map(_normalised, [markers] if isinstance(markers, str) else markers or ()))

    def blanked(self, replies: list[str]) -> list[str]:
        """The replies, with an empty text in place of each marker."""
        if not self.markers:
            return replies
        return ["" if _normalised(reply) in self.markers else reply for reply in replies]


def _normalised(text: str) -> str:
    stripped = text.strip().casefold()
    return stripped.rstrip(".") or stripped


NO_MARKERS = SilenceMarkers()
