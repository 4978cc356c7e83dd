"""Fixtures of the tests of reading."""

import pytest

from tests.helpers.sample_rows import ROWS, figures


@pytest.fixture(scope="module")
def clean():
    """The figures of the sample rows in our own form."""
    return figures(ROWS)
