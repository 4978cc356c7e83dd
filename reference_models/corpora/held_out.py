"""A split whose dev and test characters never speak in training, so that knowing a name cannot help."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from mpc_eval import InputError
from mpc_eval.support.errors import printable
from reference_models.corpora.conversation import Conversation, Split, Turn, stable_fraction

SHARE = 0.08
"""The largest share of all replies that the scenes of dev may contain. The same holds for test."""


def _character(conversation: Conversation, turn: Turn) -> str | None:
    """A character is identified by its tags: names repeat between shows, and HLA-Chat++ does not name the show."""
    tags = conversation.personas.get(turn.speaker or "")
    return "\n".join(sorted(tags)) if tags else None


def hold_out_characters(conversations: Sequence[Conversation]) -> str:
    """Assign new splits, and return a description of who is held out.

    Characters are taken in the order of a hash, for test and then for dev, each with all the scenes that it
    speaks in, as long as those fit into ``SHARE``. In these scenes, only its own split's characters give examples.
    """
    replies = Counter[str]()
    scenes = defaultdict[str, set[str]](set)
    responders: dict[str, str] = {}  # to their names
    for conversation in conversations:
        for position, turn in enumerate(conversation.turns):
            is_reply = turn.target and position > 0
            if is_reply:
                replies[conversation.unit] += 1
            if character := _character(conversation, turn):
                scenes[character].add(conversation.unit)
                if is_reply:
                    responders.setdefault(character, turn.speaker or "")

    scene_splits: dict[str, Split] = {}
    character_splits: dict[str | None, Split] = {}
    lines = []
    held_out: tuple[Split, ...] = ("test", "dev")
    for split in held_out:
        room, names = SHARE * replies.total(), []
        for character in sorted(responders, key=stable_fraction):
            own = [scene for scene in scenes[character] if scene_splits.get(scene, split) == split]
            new = [scene for scene in own if scene not in scene_splits]
            size = sum(replies[scene] for scene in new)
            if character not in character_splits and own and size <= room:
                room -= size
                character_splits[character] = split
                scene_splits |= dict.fromkeys(new, split)
                names.append(responders[character])
        if not names:
            raise InputError(
                f"no character is left for {split} whose scenes hold at most {SHARE:.0%} of the replies; "
                "add shows, or omit --hold-out-characters"
            )
        lines.append(f"Held out for {split}: {printable(', '.join(sorted(names)))}")

    for conversation in conversations:
        conversation.split = scene_splits.get(conversation.unit, "train")
        if conversation.split != "train":
            # New turns, because a reader may share one turn among conversations.
            conversation.turns = [
                turn
                if character_splits.get(_character(conversation, turn)) == conversation.split
                else replace(turn, target=False)
                for turn in conversation.turns
            ]
    return "\n".join(lines)
