"""The machine-readable formats: JSON, flat tables and JUnit XML."""

import json
from collections.abc import Iterator
from operator import attrgetter
from typing import Any
from xml.etree import ElementTree

import msgspec

from mpc_eval.human_result import HumanResult
from mpc_eval.result import Estimate, Result
from mpc_eval.support.errors import printable


def as_json(result: Result | HumanResult) -> str:
    """ASCII, so that it survives any console and any redirection."""
    text = json.dumps(result.to_dict(), allow_nan=False)
    return (json.dumps(json.loads(text), indent=2) if "\\ud" in text else msgspec.json.format(text)) + "\n"


def csv_cell(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


def flat_table(result: Result) -> Iterator[list[Any]]:
    """A header, then one row for each check, or else each comparison, or else each score."""
    if result.checks:
        return _checks(result)
    return _comparisons(result) if result.comparisons else _scores(result)


def _scores(result: Result) -> Iterator[list[Any]]:
    figures = ("value", "low", "high", "rows")
    yield ["system", "metric", *figures, "slice_field", "slice_value", "reason", "signature", "sd", "runs"]
    for system in result.systems:
        tables: dict[tuple[str | None, str | None], dict[str, Estimate]] = {(None, None): system.metrics}
        for field, slices in system.slices.items():
            tables |= {(field, value): part.metrics for value, part in slices.items()}
        runs = len(system.runs) if system.runs else 1
        for where, metrics in tables.items():
            for name, each in metrics.items():
                numbers = attrgetter(*figures)(each)
                yield [system.name, name, *numbers, *where, each.reason, system.signature, each.sd, runs]


def _comparisons(result: Result) -> Iterator[list[Any]]:
    names = (
        "baseline",
        "system",
        "metric",
        "test",
        "difference",
        "low",
        "high",
        "p",
        "p_adjusted",
        "verdict",
        "detectable",
        "reason",
    )
    ratios = ("ratio", "ratio_low", "ratio_high")
    yield [*names, "baseline_value", "system_value", "slice_field", "slice_value", "signature", *ratios]
    systems = {system.name: system for system in result.systems}
    for each in result.comparisons:
        field, value = each.where
        scores = []
        for side in (systems[each.baseline], systems[each.system]):
            part = side.slices[field].get(value) if field else side
            estimate = part and part.metrics.get(each.metric)
            scores.append(estimate and estimate.value)
        own = attrgetter(*names)(each)
        yield [*own, *scores, field or None, value or None, result.signature, *attrgetter(*ratios)(each)]


def _checks(result: Result) -> Iterator[list[Any]]:
    yield ["metric", "rule", "passed", "message", "slice_field", "slice_value", "unseen"]
    for check in result.checks:
        where = next(iter(check.slice.items())) if check.slice else (None, None)
        yield [check.metric, check.rule, check.passed, check.message, *where, check.unseen]


def as_junit(result: Result) -> str:
    """One test case for each check. The format requires a time; it is 0, so that the output is reproducible."""
    failures = sum(not check.passed for check in result.checks)
    counts = {"tests": str(len(result.checks)), "failures": str(failures), "errors": "0", "time": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="mpc-eval gate")
    for check in result.checks:
        name, message = printable(result.systems[-1].name), printable(check.message)
        where = "".join(f" {field}={value}" for field, value in (check.slice or {}).items())
        title = printable(f"{check.metric} {check.rule}{where}")
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=title, time="0")
        detail = ("system-out", {}) if check.passed else ("failure", {"message": message})
        ElementTree.SubElement(case, *detail).text = message
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"
