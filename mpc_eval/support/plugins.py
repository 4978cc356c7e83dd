"""Running a Python file that the user named with ``--plugin``."""

import runpy
import traceback
from pathlib import Path
from typing import Any

from mpc_eval.support.errors import InputError
from mpc_eval.support.files import PathLike


def run_plugin(path: PathLike) -> dict[str, Any]:
    """Run the file and return the names that it defines.

    An exception or an exit in the plugin is an input error, so that it cannot look like the verdict of a gate.
    """
    if not Path(path).is_file():
        raise InputError(f"{path}: no such plugin file")
    try:
        return runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else str(path)
        raise InputError(f"{place}: the plugin raised {type(error).__name__}: {error}") from error
