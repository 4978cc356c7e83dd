"""A gate's options from TOML. Every key in the file is either used or refused, never ignored."""

from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from mpc_eval.gating.rules import KINDS
from mpc_eval.options import GATE_OPTIONS, Flag
from mpc_eval.support.errors import InputError, unknown
from mpc_eval.support.files import PathLike, read_toml
from mpc_eval.support.names import plain_name

PRINTING = ("junit", "summary", "format", "output")
"""Options of the command only, since the Python function writes no files."""

_PYPROJECT = "pyproject.toml"
_OUR_TOOL = "mpceval"
_FILES = ["baseline", "junit", "summary", "output"]
_FILES += [name for name, option in GATE_OPTIONS.items() if option.metadata[Flag].metavar == "FILE"]
_FILES_OR_NAMES = ("vectors", "judge")
_ONLY_WHEN_NAMED = ("plugins", "judge_url")


def project_config() -> Path | None:
    """The working folder's ``pyproject.toml``, if it has options for mpc-eval."""
    path = Path(_PYPROJECT)
    table = _our_table(path) if path.is_file() else {}
    for key in table:
        if _keyword(key, _ONLY_WHEN_NAMED):
            raise InputError(
                f"{path}: its {key!r} would run code or send conversations, and you did not name this file; "
                f"if you trust it, pass --config {path}"
            )
    return path if table else None


def read_config(path: PathLike) -> dict[str, Any]:
    """The options, by the keywords of ``gate``. Keys may also be spelt like flags. Paths are relative to the file."""
    table = _our_table(Path(path))
    if not table:
        raise InputError(
            f"{path}: holds no option, so it defines no check; write rules such as "
            "min = { bleu1 = 10 } at its top, or under [tool.mpc-eval]"
        )
    keywords = ["baseline", *GATE_OPTIONS, *PRINTING]
    options: dict[str, Any] = {}
    for key, value in table.items():
        name = _keyword(key, keywords)
        if name is None:
            raise InputError(
                f"{path}: {unknown('option', key, (each.replace('_', '-') for each in keywords))}"
            )
        if name in options:
            raise InputError(f"{path}: {key!r} is given twice, in two spellings; keep one")
        if name in KINDS and not isinstance(value, dict):
            raise InputError(f"{path}: {key} must map metrics to numbers, as in {key} = {{ bleu1 = 10 }}")
        options[name] = _located(name, value, Path(path).parent)
    return options


def _keyword(key: str, keywords: Collection[str]) -> str | None:
    """An option that may be repeated, such as ``--score``, has its keyword in the plural."""
    spellings = {plain_name(name).removesuffix("s"): name for name in keywords}
    return spellings.get(plain_name(key).removesuffix("s"))


def _located(name: str, value: Any, folder: Path) -> Any:
    if isinstance(value, list):
        return [_located(name, each, folder) for each in value]
    if name == "baseline" and isinstance(value, str) and "=" in value and not (folder / value).exists():
        system, _, path = value.partition("=")
        return f"{system}={folder / path}"
    if isinstance(value, str) and (name in _FILES or (name in _FILES_OR_NAMES and (folder / value).exists())):
        return folder / value if name in _FILES else str(folder / value)
    return value


def _our_table(path: Path) -> dict[str, Any]:
    document = read_toml(path)
    tools = document.pop("tool", {})
    if not isinstance(tools, dict):
        raise InputError(f"{path}: [tool.mpc-eval] must be a table")
    if path.name == _PYPROJECT:  # other tables belong to the project, unless they look like gate rules
        document = {key: value for key, value in document.items() if _keyword(key, KINDS) or _like_ours(key)}
    tables = [document] if document else []
    for name, table in tools.items():
        if plain_name(name) == _OUR_TOOL and isinstance(table, dict):
            tables.append(table)
        elif _like_ours(name):
            raise InputError(f"{path}: its {name!r} under [tool] is not read; name the table [tool.mpc-eval]")
    if len(tables) > 1:
        raise InputError(f"{path}: has options in two places; move them all under [tool.mpc-eval]")
    return tables[0] if tables else {}


def _like_ours(name: str) -> bool:
    return bool(get_close_matches(plain_name(name), [_OUR_TOOL], cutoff=0.75))
