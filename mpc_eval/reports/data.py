"""JSON, CSV and JUnit XML, for programs."""

import json
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

import msgspec

from mpc_eval.analysis.human.results import HumanResult
from mpc_eval.result import Result
from mpc_eval.support.errors import printable
from mpc_eval.support.spreadsheets import csv_text


def as_json(result: Result | HumanResult) -> str:
    """ASCII, so that it survives any console and any redirection."""
    text = json.dumps(result.to_dict(), allow_nan=False)
    return (json.dumps(json.loads(text), indent=2) if "\\ud" in text else msgspec.json.format(text)) + "\n"


def as_csv(result: Result) -> str:
    """One row for each check, or else each comparison, or else each score."""
    rows = (
        _checks(result) if result.checks else _comparisons(result) if result.comparisons else _scores(result)
    )
    return csv_text(rows)


def _scores(result: Result) -> Iterator[Sequence[object]]:
    yield [
        "system",
        "metric",
        "value",
        "low",
        "high",
        "rows",
        "slice_field",
        "slice_value",
        "reason",
        "signature",
    ]
    for system in result.systems:
        parts = [(None, None, system.metrics)]
        slices = [
            (f, value, part.metrics) for f, each in system.slices.items() for value, part in each.items()
        ]
        for field, value, metrics in [*parts, *slices]:
            for name, e in metrics.items():
                yield [
                    system.name,
                    name,
                    e.value,
                    e.low,
                    e.high,
                    e.rows,
                    field,
                    value,
                    e.reason,
                    system.signature,
                ]


def _comparisons(result: Result) -> Iterator[Sequence[object]]:
    names = [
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
    ]
    names += ["detectable", "reason"]
    yield [*names, "baseline_value", "system_value", "slice_field", "slice_value", "signature"]
    systems = {system.name: system for system in result.systems}
    for comparison in result.comparisons:
        field, value = comparison.where
        sides = (systems[comparison.baseline], systems[comparison.system])
        found = [
            (side.slices[field][value] if field else side).metrics.get(comparison.metric) for side in sides
        ]
        values = [estimate and estimate.value for estimate in found]
        yield [*(getattr(comparison, name) for name in names), *values, field, value, result.signature]


def _checks(result: Result) -> Iterator[Sequence[object]]:
    yield ["metric", "rule", "passed", "message"]
    yield from (
        [check.metric, check.rule, str(check.passed).lower(), check.message] for check in result.checks
    )


def as_junit(result: Result) -> str:
    """One test case for each check of a gate."""
    failures = sum(not check.passed for check in result.checks)
    counts = {"tests": str(len(result.checks)), "failures": str(failures), "errors": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="mpc-eval gate")
    for check in result.checks:
        name, message = printable(result.systems[-1].name), printable(check.message)
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=f"{check.metric} {check.rule}")
        detail = ("system-out", {}) if check.passed else ("failure", {"message": message})
        ElementTree.SubElement(case, *detail).text = message
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"
