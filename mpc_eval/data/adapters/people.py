"""The members of a chat: known by id, shown by name, and found again in mentions."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Iterator
from functools import cached_property

from mpc_eval.data.conversation import EVERYONE
from mpc_eval.support.names import plain_label, plain_name

_ID_MENTION = re.compile(r"<@!?(\w+)(?:\|([^<>]*))?>")
"""As Slack and Discord write it."""
_NAME_MENTION = re.compile(r"@(?<![\w@./<]@)(?=(\w[\w.+-]*(?: \w[\w.-]*){0,3}))")
_WORD = re.compile(r"\w+")
WHOLE_GROUP = ("everyone", "channel", "here", "all")


class People:
    """Add everyone first, then ask for names. An id that was never added is shown as it is."""

    def __init__(self, preferred: Collection[str] = ()) -> None:
        """A person with one of the ``preferred`` names is shown by it, so that ``--agent`` takes any alias."""
        self._preferred = {plain_label(name) for name in preferred}
        self._names: dict[Hashable, str] = {}
        self._aliases: dict[Hashable, dict[str, None]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._aliases

    def add(self, key: Hashable, *names: str | None) -> None:
        """The first name that is not empty is shown. A later call adds aliases, and renames the person."""
        given = [name.strip() for name in names if name and name.strip()]
        self._aliases.setdefault(key, {str(key): None}).update(dict.fromkeys(given))
        if given:
            self._names[key] = given[0]

    def add_fallback_name(self, key: Hashable, name: str) -> None:
        """Add a name that is shown only if the person has no other."""
        self.add(key, self._names.get(key), name)

    def add_aliases(self, key: Hashable, *names: str) -> None:
        """Add other names of a known person, without changing the name that is shown."""
        self._aliases[key].update(dict.fromkeys(filter(None, map(str.strip, names))))

    @cached_property
    def names(self) -> dict[Hashable, str]:
        """By id. Different people with one name are numbered: ``Alex``, ``Alex (2)``."""
        shown: dict[Hashable, str] = {}
        taken: dict[str | None, int] = {}
        for key, aliases in self._aliases.items():
            name = next(
                (each for each in aliases if plain_label(each) in self._preferred), self._names.get(key)
            )
            if name is None:
                shown[key] = str(key)
                continue
            number = taken[plain_label(name)] = taken.get(plain_label(name), 0) + 1
            shown[key] = name if number == 1 else f"{name} ({number})"
        return shown

    def name(self, key: Hashable) -> str:
        if key not in self.names:
            self.add(key)
            self.names[key] = str(key)
        return self.names[key]

    def aliases(self) -> dict[str, list[str]]:
        """For each name that is shown, the person's id and all other names."""
        return {self.names[key]: list(aliases) for key, aliases in self._aliases.items()}

    def read_mentions(self, text: str) -> tuple[str, list[str]]:
        """The text with names in place of ids, and the people that it mentions."""
        by_id = []

        def named(mention: re.Match[str]) -> str:
            by_id.append(self.name(mention[1]))
            if mention[2]:
                self.add_fallback_name(mention[1], mention[2])
            return f"@{by_id[-1]}"

        by_name = list(self._mentioned_by_name(text))
        return _ID_MENTION.sub(named, text) if "<@" in text else text, [*by_id, *by_name]

    def _mentioned_by_name(self, text: str) -> Iterator[str]:
        for following in _NAME_MENTION.findall(unicodedata.normalize("NFC", text)):
            ends = [word.end() for word in _WORD.finditer(following)]
            for end in reversed(ends):
                if name := self._by_spelling.get(plain_name(following[:end])):
                    yield name
                    break

    @cached_property
    def _by_spelling(self) -> dict[str, str | None]:
        """None for a name that several people have."""
        found: dict[str, str | None] = {}
        for key, aliases in self._aliases.items():
            for spelling in set(map(plain_name, aliases)):
                found[spelling] = (
                    self.names[key] if found.get(spelling, self.names[key]) == self.names[key] else None
                )
        return {**dict.fromkeys(WHOLE_GROUP, EVERYONE), **found}
