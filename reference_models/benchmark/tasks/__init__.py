"""The registry of tasks. A task's module is imported on first use."""

import pkgutil
from typing import Any

from mpc_eval.support.errors import check_choice

TASKS = {
    "reply": "reply:Reply",
    "speaker": "people:Speaker",
    "addressee": "people:Addressee",
    "select": "select:Select",
    "act": "act:Act",
    "timing": "timing:Timing",
    "attribution": "attribution:Attribution",
    "converse": "converse:Converse",
}


def task_class(name: str) -> Any:
    """The subclass of ``Task`` that is registered under this name."""
    check_choice("task", name, TASKS)
    return pkgutil.resolve_name(f"{__name__}.{TASKS[name]}")
