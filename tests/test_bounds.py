"""The environment ``oldest`` tests the lower bounds that the package declares."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version


def versions(requirements, operator):
    parsed = map(Requirement, requirements)
    return {
        each.name: Version(bound.version)
        for each in parsed
        for bound in each.specifier
        if bound.operator == operator
    }


def test_the_oldest_versions_are_the_lower_bounds():
    settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    declared = settings["project"]["dependencies"] + settings["project"]["optional-dependencies"]["judge"]
    assert versions(declared, ">=") == versions(settings["dependency-groups"]["oldest"], "==")
