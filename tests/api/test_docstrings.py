"""Each public function documents its arguments and its result, and its example runs."""

import doctest
import pathlib
import shutil

import pytest

import mpc_eval
from tests.helpers.scorer import EXAMPLES

FUNCTIONS = [name for name in mpc_eval.__all__ if name.islower()]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_example_runs(name, tmp_path, monkeypatch):
    text = getattr(mpc_eval, name).__doc__
    assert all(heading in text for heading in ("Args:", "Returns:", ">>>"))
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(
        text, {"mpc_eval": mpc_eval, "pathlib": pathlib}, name, None, 0
    )
    assert not doctest.DocTestRunner().run(example).failed
