"""Seconds for the work that calls a model or an agent, through the command line and the API.

    python -m benchmarks.speed.model_grid [WORD ...] [--sizes 10 100] [--against CHECKOUT]

The options are those of ``grid.py``. Each cell is the command / a call of the API, and each run starts
with an empty cache. The judge and the agent answer at once, so their cases show the cost of everything else.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.real_outputs import data_folder
from benchmarks.speed import grid
from benchmarks.speed.timing import Checkout, Timing, empty_cache
from benchmarks.speed.workloads import folder
from mpc_eval.metrics.learned.catalogue import LEARNED
from reference_models.benchmark.tasks import TASKS
from tests.helpers.mock_server import MockServer

LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
AGENT = f"{Path(__file__).with_name('instant_agent.py')}:respond"
AGENT_TASKS = ("reply", "timing", "attribution", "converse")
SYNTHETIC_TASKS = ("timing", "attribution")


class ModelMetric(grid.Case):
    """The API's time is without importing libraries, but with loading the model."""

    def warm_up(self, checkout: Checkout) -> None:
        self.api(2, checkout)

    def process(self, size: int, checkout: Checkout) -> Timing:
        files, options = self.arguments(size)
        with empty_cache():
            return checkout.command("mpc_eval", "score", *files, *grid.flags(options))

    def api(self, size: int, checkout: Checkout) -> Timing:
        files, options = self.arguments(size)
        with empty_cache():
            return checkout.call("mpc_eval:score", *files, **options)


@dataclass
class Task(grid.Case):
    """One task of ``bench``, with its trivial baselines and its leaderboard."""

    model: str = AGENT

    def ways(self) -> dict:
        """With a language model, the API would only repeat the command's minutes."""
        return super().ways() if self.model == AGENT else {"command": self.process}

    def warm_up(self, checkout: Checkout) -> None:
        if self.model == AGENT:
            self.api(2, checkout)

    def process(self, size: int, checkout: Checkout) -> Timing:
        flags = grid.flags(self.options | {"examples": size})
        with empty_cache() as own:
            return checkout.command("reference_models", "bench", self.model, *flags, "-o", own / "out")

    def api(self, size: int, checkout: Checkout) -> Timing:
        with empty_cache():
            return checkout.call("reference_models:bench", self.model, **self.options, examples=size)


def corpus() -> Path:
    path = folder() / "stac.jsonl"
    if not path.exists():
        Checkout().command("reference_models", "prepare", "stac", data_folder() / "stac", "-o", path)
    return path


def cases(judge_url: str) -> Iterator[grid.Case]:
    for metric in LEARNED:
        yield ModelMetric(f"metric {metric}", "full", {"metrics": metric})
    judge = {"judge": "mock", "judge_url": judge_url}
    yield ModelMetric("judge, replies", "full", {"metrics": "judge_overall"} | judge)
    yield ModelMetric("judge, conversations", "turns", {"metrics": "judge_progress"} | judge, since="0.4.0")
    for task in TASKS:
        options = {"tasks": task} | ({} if task in SYNTHETIC_TASKS else {"corpus": corpus()})
        if task in AGENT_TASKS:
            yield Task(f"agent, {task}", options=options, since="0.4.0")
        since = "0.4.0" if task in (*SYNTHETIC_TASKS, "converse") else ""
        yield Task(f"local model, {task}", options=options, since=since, model=LANGUAGE_MODEL)


if __name__ == "__main__":
    with MockServer(lambda request: f"Score: {1 + request.number % 5}") as server:
        grid.main({case.name: case for case in cases(server.url)}, [10, 100], __doc__)
