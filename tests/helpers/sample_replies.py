"""One exchange for the tests of cleaning, and ways to see what cleaning did."""

import mpc_eval

REPLY, GOLD = "The ferry leaves at noon, I think.", "The ferry leaves at ten."
ASKED = "When does the ferry leave?"
TURNS = [{"speaker": "Ann", "text": "We need tickets."}, {"speaker": "Bob", "text": ASKED}]


def seen(rows, **options):
    """The replies as a metric gets them."""
    replies = []

    def collect(row):
        replies.append(row.prediction)
        return 0.0

    mpc_eval.score(rows, metrics=collect, **options)
    return replies


def signed(source, **options):
    return mpc_eval.score(source, **options).signature.partition("|clean:")[2]
