"""Recipes: TOML files that name the systems of an experiment and the tables that compare them."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from mpc_eval import InputError
from mpc_eval.support.errors import unknown
from mpc_eval.support.files import read_toml
from reference_models import registry
from reference_models.settings import Decoding, Seed, Settings, Training, convert

SHIPPED = Path(__file__).with_name("recipes")
MAIN_DECODING = ""

Toml = dict[str, Any]


class Table(Settings, frozen=True):
    title: str = ""
    systems: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    profile: str = "standard"
    all_pairs: bool = False
    decoding: str = MAIN_DECODING


class _SystemTable(Settings, frozen=True):
    family: str = ""
    inherit_model: bool = True
    model: Toml = {}
    training: Toml = {}
    decoding: Toml = {}
    decodings: tuple[str, ...] | None = None
    seeds: tuple[Seed, ...] = ()


class _RecipeFile(Settings, frozen=True):
    description: str = ""
    group: str = ""
    extends: str = ""
    prepare: tuple[str, ...] = ()
    family: str = ""
    seeds: tuple[Seed, ...] = (0,)
    vectors: str | None = None
    model: Toml = {}
    training: Toml = {}
    decoding: Toml = {}
    decodings: dict[str, Toml] = {}
    systems: dict[str, Toml] = {}
    tables: dict[str, Toml] = {}


class System(Struct, frozen=True):
    """One model to train, with one seed."""

    name: str
    family: str
    model: Any
    """An instance of the family's ``settings_type``."""
    training: Training
    decodings: dict[str, Decoding]
    """By name; ``MAIN_DECODING`` is always there."""
    seed: int = 0
    suffix: str = ""
    """Empty for a system's first seed, ``-seed1`` and so on for the others."""

    @property
    def folder_name(self) -> str:
        return self.name + self.suffix


class Recipe(Struct, frozen=True):
    systems: list[System]
    tables: dict[str, Table]
    prepare: tuple[str, ...]
    vectors: str | None


def shipped_recipes() -> dict[str, str]:
    """The description of each shipped recipe, by name."""
    return {path.stem: read_toml(path).get("description", "") for path in sorted(SHIPPED.glob("*.toml"))}


def recipe_groups() -> dict[str, dict[str, list[str]]]:
    """The names of the shipped recipes by their group, and then by size, which the end of a name shows."""
    groups: dict[str, dict[str, list[str]]] = {}
    for name in shipped_recipes():
        sizes = groups.setdefault(_inherited(name, Path())["group"], {"demo": [], "CPU": [], "GPU": []})
        sizes["demo" if name.endswith("-demo") else "CPU" if name.endswith("-cpu") else "GPU"].append(name)
    return dict(sorted(groups.items()))


def merge(base: Toml, over: Toml, inherited: bool = True) -> Toml:
    merged = dict(base)
    if inherited and "epochs" in over:  # otherwise the inherited number of updates would take precedence
        merged.pop("updates", None)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value, inherited) if both_tables else value
    return merged


def parse_overrides(overrides: Iterable[str]) -> Toml:
    """``training.epochs=2`` as a table. A value that is not TOML is a string, so it needs no quotes."""
    table: Toml = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise InputError(f"--set {override!r}: expected KEY=VALUE, such as training.epochs=2")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text.strip()
        for part in reversed(key.strip().split(".")):
            value = {part: value}
        table = merge(table, value, inherited=False)
    return table


def recipe_path(name: str, folder: Path = Path()) -> Path:
    if name.lower().endswith(".toml"):
        return folder / name
    if not (path := SHIPPED / f"{name}.toml").is_file():
        raise unknown("recipe (the name of a file ends in .toml)", name, shipped_recipes())
    return path


def _inherited(name: str, folder: Path, children: tuple[Path, ...] = ()) -> Toml:
    path = recipe_path(name, folder)
    if path.resolve() in children:
        raise InputError(f"{path}: extends itself")
    table = read_toml(path)
    if not (extends := convert(table, _RecipeFile, str(path)).extends):
        return table
    parent = _inherited(extends, path.parent, (*children, path.resolve()))
    # The parent's tables refer to the parent's systems, so they are removed together.
    for key in ["systems", "tables"] if "systems" in table else ["tables"] if "tables" in table else []:
        parent.pop(key, None)
    return merge(parent, table)


def _check_names(place: str, kind: str, names: Iterable[str], choices: Iterable[str]) -> None:
    for name in names:
        if name not in choices:
            raise InputError(f"{place}: {unknown(kind, name, filter(None, choices))}")


def _systems(
    name: str, file: _RecipeFile, forced: _RecipeFile, seeds: Sequence[int], at: str
) -> list[System]:
    place = f"{at}, system {name}"
    own = convert(file.systems[name], _SystemTable, place)
    own_forced = convert(forced.systems.get(name, {}), _SystemTable, place)

    def layered(key: str, extra: Toml | None = None) -> Toml:
        shared = key != "model" or own.inherit_model
        first, last = (getattr(file, key), getattr(forced, key)) if shared else ({}, {})
        return reduce(merge, [first, getattr(own, key), extra or {}, last, getattr(own_forced, key)])

    family = own.family or file.family
    model = convert(layered("model"), registry.family(family).settings_type, f"{place}, [model]")
    training = convert(layered("training"), Training, f"{place}, [training]")
    extras = tuple(file.decodings) if own.decodings is None else own.decodings
    _check_names(place, "decoding", extras, file.decodings)
    decodings = {
        extra: convert(layered("decoding", file.decodings.get(extra)), Decoding, f"{place}, [decoding]")
        for extra in (MAIN_DECODING, *extras)
    }
    return [
        System(name, family, model, training, decodings, seed, f"-seed{seed}" if order else "")
        for order, seed in enumerate(dict.fromkeys(seeds or own.seeds or file.seeds or [0]))
    ]


def load_recipe(
    name: str | Path, overrides: Iterable[str] = (), systems: Sequence[str] = (), seeds: Sequence[int] = ()
) -> Recipe:
    """A shipped recipe or a TOML file, validated completely before any work starts."""
    place, base, changes = f"recipe {name}", _inherited(str(name), Path()), parse_overrides(overrides)
    forced = convert(changes, _RecipeFile, "--set")
    if forced.extends:
        raise InputError("--set: extends works only in a recipe file")
    _check_names("--set", "system", forced.systems, base.get("systems", {}))
    file = convert(merge(base, changes), _RecipeFile, place)
    if not file.systems:
        raise InputError(f"{place}: has no system; add a table such as [systems.mine]")
    for label in [*file.systems, *file.tables, *file.decodings]:
        # These become file names, beside those of the tables and of further seeds.
        if not re.fullmatch(r"\w[\w+.-]{0,99}", label) or re.fullmatch(r"tables|.*-seed\d+", label):
            raise InputError(f"{place}: {label!r} cannot name a folder; use letters, digits and -_+.")
    _check_names("--system", "system", systems, file.systems)
    chosen = [
        system
        for label in file.systems
        for system in _systems(label, file, forced, seeds, place)
        if not systems or label in systems
    ]
    tables = {
        label: convert(table, Table, f"{place}, table {label}")
        for label, table in (file.tables or {"scores": {}}).items()
    }
    for label, table in tables.items():
        _check_names(f"{place}, table {label}", "system", table.systems, file.systems)
        _check_names(
            f"{place}, table {label}", "decoding", [table.decoding], [MAIN_DECODING, *file.decodings]
        )
    return Recipe(chosen, tables, file.prepare, file.vectors)


def changed_decoding(system: System, overrides: Iterable[str]) -> Decoding:
    """A trained system's stored decoding settings, with the changes from the command line."""
    changes = parse_overrides(overrides)
    _check_names("--set", "table (the model is already trained)", changes, ["decoding"])
    changed = convert(changes, _RecipeFile, "--set").decoding
    return convert(structs.asdict(system.decodings[MAIN_DECODING]) | changed, Decoding, "--set")
