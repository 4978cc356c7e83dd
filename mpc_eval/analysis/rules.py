"""A gate's fixed rules, from arguments and from TOML."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mpc_eval.metrics.catalogue import metric_name
from mpc_eval.support.errors import InputError, excerpt, unknown
from mpc_eval.support.files import PathLike, read_toml

KINDS = ("min", "max", "max_drop")

Rules = dict[str, dict[str, float]]
"""By kind, then by metric."""


def gather_rules(config: PathLike | None, given: Mapping[str, Mapping[str, Any] | None]) -> Rules:
    """An argument replaces the file's rule of the same kind for the same metric."""
    rules: Rules = {kind: {} for kind in KINDS}
    for place, tables in ((f"{config}: ", _read(config) if config else {}), ("", given)):
        for spelling, limits in tables.items():
            try:
                if (kind := spelling.replace("-", "_")) not in KINDS:
                    raise unknown("rule", spelling, ("min", "max", "max-drop"))
                rules[kind] |= _limits(kind, {} if limits is None else limits)
            except InputError as error:
                raise InputError(f"{place}{error}") from None
    return rules


def _limits(kind: str, limits: Any) -> dict[str, float]:
    if not isinstance(limits, Mapping):
        raise InputError(f"{kind} must map metrics to numbers, as in {kind} = {{ bleu1 = 10 }}")
    for name, limit in limits.items():
        if isinstance(limit, bool) or not isinstance(limit, int | float) or not -math.inf < limit < math.inf:
            raise InputError(f"{kind} for {excerpt(name)} must be a number, not {excerpt(limit)}")
    return {metric_name(name): limit for name, limit in limits.items()}


def project_config() -> Path | None:
    """The working folder's ``pyproject.toml``, if it has rules for us."""
    path = Path("pyproject.toml")
    return path if path.is_file() and _read(path) else None


def _read(path: PathLike) -> dict[str, Any]:
    document = read_toml(path)
    if "tool" not in document and Path(path).name != "pyproject.toml":
        return document
    tools = document.get("tool", {})
    ours = tools.get("mpc-eval", tools.get("mpc_eval", {})) if isinstance(tools, dict) else None
    if not isinstance(ours, dict):
        raise InputError(f"{path}: [tool.mpc-eval] must be a table")
    return ours
