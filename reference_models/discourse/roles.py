"""A turn's place in its thread, in words that a pretrained model already knows."""

from reference_models.corpora.conversation import Target


def role(target: Target) -> str:
    """Three words: how deep the turn is, whether its speaker opened the thread, and whom it answers."""
    turn, parent = target.turn, target.parent
    depth = "first" if not target.position else "lost" if not parent else "deep" if turn.reply_to else "top"
    to_self = parent is not None and turn.speaker is not None and parent.speaker == turn.speaker
    return f"{depth} {'author' if target.by_opener else 'guest'} {'self' if to_self else 'other'}"


def answers_back(target: Target) -> bool:
    """Whether the turn answered was itself a reply to this speaker."""
    parent, speaker = target.parent, target.turn.speaker
    if parent is None or parent.reply_to is None or speaker is None:
        return False
    return target.conversation.turns[parent.reply_to].speaker == speaker


def hint(target: Target, with_acts: bool) -> str:
    """What a planner's source implies only by repeating ids. Of the turn itself it reads the speaker and parent."""
    words = [role(target)]
    if answers_back(target):
        words.append("back")
    if with_acts and target.parent and target.parent.act:
        words.append(f"after {target.parent.act.replace('_', ' ')}")
    return " ".join(words)
