"""Fixtures of the scorer's tests."""

import pytest

from tests.scorer.sample_rows import ROWS, figures


@pytest.fixture(scope="module")
def clean():
    """The figures of the sample rows in our own form."""
    return figures(ROWS)
