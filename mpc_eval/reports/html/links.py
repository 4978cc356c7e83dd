"""The links from a number in the report to its conversations. browser.js reads them."""

from dataclasses import dataclass
from urllib.parse import urlencode

from mpc_eval.reports.html.conversations import Conversations
from mpc_eval.result import Comparison


@dataclass(frozen=True)
class Links:
    """Systems are named by their place. Each link is None for a system whose replies the page lacks."""

    conversations: Conversations

    def cell(self, system: str, cell: int) -> str | None:
        if system not in self.conversations.systems:
            return None
        place = self.conversations.systems.index(system)
        return _address({"system": place, "cell": f"{place}.{cell}"})

    def turns(self, system: str, **conditions: str | None) -> str:
        """The conversations with turns that meet the conditions ``speaker``, ``answers``, ``flag`` or ``silent``."""
        given = {key: value for key, value in conditions.items() if value is not None}
        return _address({"system": self.conversations.systems.index(system), **given})

    def difference(self, tested: Comparison) -> str | None:
        """In a slice, all its conversations; otherwise those that differ. The largest differences come first."""
        known = self.conversations
        settings: dict[str, int | str] = {}
        if tested.slice:
            field, value = tested.where
            settings[f"by.{known.field_labels[field]}"] = known.value_labels[field][value]
        if tested.system in known.systems and tested.baseline in known.systems:
            settings["system"] = known.systems.index(tested.system)
            settings["against"] = known.systems.index(tested.baseline)
            key = known.metric_keys[tested.metric]
            if tested.metric not in known.scores:
                settings["pooled"] = key
            else:
                settings |= {"metric": key, "sort": "below" if (tested.difference or 0) < 0 else "above"}
                if not tested.slice:
                    settings["only"] = "scores"
        return _address(settings) if settings else None


def _address(settings: dict[str, int | str]) -> str:
    return f"#conversations?{urlencode(settings)}"
