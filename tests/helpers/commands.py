"""Running ``mpc-models`` and reading its files, without torch."""

import json

from click.testing import CliRunner

from reference_models.cli import main


def mpc_models(*arguments, code=0):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
