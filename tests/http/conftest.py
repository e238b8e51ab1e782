import sys

import pytest
from api import Api
from federation import SOURCE, Federation

sys.path.insert(0, str(SOURCE / "client/python"))


@pytest.fixture
def start(tmp_path):
    """Starts a federation with the options of Federation, and stops it after the test."""
    started = []

    def start_federation(**options):
        folder = tmp_path / f"federation{len(started)}"
        folder.mkdir()
        started.append(Federation(folder, **options))
        started[-1].start()
        return started[-1]

    yield start_federation
    for each in started:
        each.stop()


@pytest.fixture
def federation(start):
    return start()


@pytest.fixture
def alice(federation):
    return Api(federation, federation.token())


@pytest.fixture
def bob(federation):
    return Api(federation, federation.token(user="bob"))


@pytest.fixture
def admin(federation):
    return Api(federation, federation.token(user="admin"))


def pytest_collection_modifyitems(items):
    """The test of what the others have exercised goes last."""
    items.sort(key=lambda item: item.name == "test_every_operation_has_been_exercised")
