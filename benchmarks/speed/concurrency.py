"""What concurrent calls gain, with a judge's server and with agents that take 200 ms for each call.

    python -m benchmarks.speed.concurrency

Times are for whole calls of ``score`` and ``bench``, from an empty cache and including the scoring.
"""

import asyncio
import time
from collections.abc import Callable
from functools import partial

import reference_models
from benchmarks.speed.timing import Checkout, empty_cache, print_header, print_row, timed
from tests.helpers.mock_server import MockServer

CALL_SECONDS = 0.2
CONCURRENCY = 32
ROUNDS = 20  # of calls, so that both settings run for about as long


def plain_agent(turns, speaker):
    time.sleep(CALL_SECONDS)


async def async_agent(turns, speaker):
    await asyncio.sleep(CALL_SECONDS)


def agent_seconds(agent: Callable, calls: int, concurrency: int) -> float:
    options = {"tasks": "timing", "examples": calls, "concurrency": concurrency}
    return timed(partial(reference_models.bench, agent, **options))[1]


def judge_seconds(client: Checkout, url: str, calls: int, concurrency: int) -> float:
    """The client has its own process, so that it does not share the server's interpreter lock."""
    rows = [{"context": ["Lunch?"], "prediction": f"At table {number}."} for number in range(calls)]
    options = {"metrics": "judge_overall", "judge": "m", "judge_url": url, "judge_concurrency": concurrency}
    with empty_cache():
        return client.call("mpc_eval:score", rows, **options).seconds


def print_gain(name: str, seconds: Callable[[int, int], float]) -> None:
    seconds(CONCURRENCY, CONCURRENCY)  # imports
    one, many = (ROUNDS * count / seconds(ROUNDS * count, count) for count in (1, CONCURRENCY))
    print_row(name, f"{one:.1f}", f"{many:.1f}", f"{many / one:.1f}x")


def main() -> None:
    print_header("Calls per second", "One at a time", f"{CONCURRENCY} at once", "Ratio")
    with MockServer(lambda request: f"Score: {1 + request.number % 5}", CALL_SECONDS) as server:
        print_gain("The judge", partial(judge_seconds, Checkout(), server.url))
    print_gain("An agent that is a plain function", partial(agent_seconds, plain_agent))
    print_gain("An `async` agent", partial(agent_seconds, async_agent))


if __name__ == "__main__":
    main()
