"""What concurrent requests gain, against a mock server that takes 200 ms for each. Takes about 20 seconds.

python -m benchmarks.speed.judge_concurrency
"""

import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import mpc_eval
from tests.helpers.mock_server import MockServer

DELAY_SECONDS = 0.2
ROUNDS = 40  # of requests, so that both settings run for about as long


def requests_a_second(url: str, concurrency: int, rows: int) -> float:
    """Through ``score``, with an empty cache: prompts, requests, commits, parsing and the interval."""
    records = [{"context": ["Lunch?"], "prediction": f"At table {number}."} for number in range(rows)]
    with tempfile.TemporaryDirectory() as cache:
        os.environ["MPC_EVAL_CACHE"] = cache
        start = time.perf_counter()
        mpc_eval.score(
            records, metrics="judge_overall", judge="m", judge_url=url, judge_concurrency=concurrency
        )
        return rows / (time.perf_counter() - start)


def main() -> None:
    # The client has a process of its own, so that it does not share the server's interpreter lock.
    with ProcessPoolExecutor(1) as client:
        client.submit(int).result()
        with MockServer(lambda request: f"Score: {1 + request.number % 5}", DELAY_SECONDS) as server:
            client.submit(requests_a_second, server.url, 2, 2).result()  # imports
            one, many = (
                client.submit(requests_a_second, server.url, n, n * ROUNDS).result() for n in (1, 32)
            )
    print(f"One at a time: {one:.1f} requests a second. 32 at once: {many:.1f}, which is {many / one:.1f}x.")


if __name__ == "__main__":
    main()
