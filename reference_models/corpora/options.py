"""The options that the corpus readers share."""

from pathlib import Path

import click

EXISTING = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

splits_option = click.option(
    "--splits",
    type=EXISTING_FILE,
    help='JSON such as {"train": [ids], "dev": [ids], "test": [ids]}. Default: 75/10/15 by hashed id.',
)
hold_out_option = click.option(
    "--hold-out-characters",
    "by_character",
    is_flag=True,
    help="Split so that the characters of dev and test never speak in training.",
)
