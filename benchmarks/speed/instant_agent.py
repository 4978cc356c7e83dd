"""An agent that takes no time, so that only the cost of ``bench`` is measured."""


def respond(turns, speaker):
    return turns[max(len(turns) - 2, 0)].text if turns else "Hello."
