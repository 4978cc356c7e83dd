"""The ``mpc-models`` command. torch loads only inside the commands that need it."""

import click

import mpc_eval
from mpc_eval.support.commands import Group
from reference_models.cli.bench import bench, export, prompt
from reference_models.cli.experiments import recipes, run, train
from reference_models.cli.inference import label, predict
from reference_models.cli.prepare import prepare


@click.group(
    cls=Group,
    commands=[prepare, recipes, train, run, predict, label, bench, export, prompt],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(mpc_eval.__version__)
def main() -> None:
    """Benchmark a language model on a corpus, or train and compare the reference models."""
