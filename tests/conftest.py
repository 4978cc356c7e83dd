import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora and outputs, which are not part of the project."""
    if not os.environ.get("MPC_EVAL_DATA"):
        pytest.skip("set MPC_EVAL_DATA to the folder of real data")
    return Path(os.environ["MPC_EVAL_DATA"])


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MPC_EVAL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
