"""A group chat agent with a common fault: it answers every question, even one that is meant for someone else."""


def respond(turns, speaker):
    last = turns[-1]
    named = speaker in last.text
    asked = "?" in last.text
    if named or asked:
        return f"Good question, {last.speaker}. Let me check."
    return None
