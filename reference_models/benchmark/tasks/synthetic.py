"""What the tasks with generated examples share."""

import random

from reference_models.benchmark.options import Design

DEFAULT_EXAMPLES = 300
# No name is also an ordinary word, the start of another name, or a possible answer.
_NAMES = (
    *("Alice", "Bruno", "Carla", "David", "Elena", "Felix", "Greg", "Hannah", "Ivan", "Julia", "Kim", "Leo"),
    *("Maria", "Nina", "Omar", "Peter", "Rita", "Sam", "Tom", "Vera"),
)


def example_numbers(design: Design) -> range:
    return range(design.examples or DEFAULT_EXAMPLES)


def generator(task: str, number: int, design: Design) -> random.Random:
    """The random numbers of one example, which do not depend on how many examples there are."""
    return random.Random(f"{task}/{design.split}/{design.seed}/{number}")


def cast(rng: random.Random, size: int, design: Design) -> tuple[str, list[str]]:
    """The name of the member that the model plays, and the names of ``size`` other members."""
    taken = (design.agent or "").casefold().split()
    played, *others = rng.sample([name for name in _NAMES if name.casefold() not in taken], size + 1)
    return design.agent or played, others
