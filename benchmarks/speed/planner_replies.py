"""The encoder-decoder planner's replies per CPU second, beside another checkout such as an earlier release.

Each side runs in its own process on one thread, with the same weights, and their replies are compared. The model is
the system `alpha30` of `discourse-cpu` before any training, which is enough for timing.

    python -m benchmarks.speed.planner_replies cdsc.jsonl --against ../mpc-eval-0.3.1 --examples 64
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import click

# This uses only functions that earlier releases have too.
_MEASURE = """
import json, sys, time, torch
from pathlib import Path
from reference_models import batching, registry
from reference_models.corpora.storage import read_corpus
from reference_models.prediction import model_outputs
from reference_models.recipe import load_recipe

corpus, (system,) = read_corpus(Path(sys.argv[1])), load_recipe("discourse-cpu", systems=["alpha30"]).systems
torch.manual_seed(0)
planner = registry.family(system.family).create(system.model, corpus)
targets, decoding = batching.subset(corpus.targets("dev"), int(sys.argv[2])), system.decodings[""]
model_outputs(planner, corpus, targets[:1], decoding)
found = {}
for name, scored in {"replies": False, "replies and likelihoods": True}.items():
    start = time.process_time()
    rows = model_outputs(planner, corpus, targets, decoding, scored)
    found[name] = len(rows) / (time.process_time() - start), [row["prediction"] for row in rows]
print(json.dumps(found))
"""


def measure(checkout: Path, corpus: Path, examples: int) -> dict[str, tuple[float, list[str]]]:
    command = [sys.executable, "-c", _MEASURE, str(corpus.resolve()), str(examples)]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    return json.loads(
        subprocess.run(command, cwd=checkout, env=environment, stdout=subprocess.PIPE, check=True).stdout
    )


@click.command(help=__doc__)
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--against", type=click.Path(exists=True, path_type=Path), required=True, help="The other checkout."
)
@click.option("--examples", default=64, show_default=True)
def main(corpus: Path, against: Path, examples: int) -> None:
    ours, theirs = (measure(checkout, corpus, examples) for checkout in (Path(__file__).parents[2], against))
    for name, (rate, replies) in ours.items():
        other_rate, other_replies = theirs[name]
        same = sum(reply == other for reply, other in zip(replies, other_replies, strict=True))
        click.echo(
            f"{name}: {rate:.1f} a second against {other_rate:.1f}, ratio {rate / other_rate:.2f}; "
            f"{same} of {len(replies)} sampled replies are identical"
        )


if __name__ == "__main__":
    main()
