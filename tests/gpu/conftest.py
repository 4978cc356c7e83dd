"""These tests run the public commands on CUDA and compare the results with the CPU's. They download nothing."""

import pytest

from tests.gpu.devices import DEVICE, Worker


@pytest.fixture(scope="session")
def gpu():
    worker = Worker(DEVICE)
    yield worker
    worker.close()


@pytest.fixture(scope="session")
def cpu():
    worker = Worker("cpu")
    yield worker
    worker.close()
