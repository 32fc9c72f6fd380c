import pytest

from tests.council.contest import Contest
from tests.hosts import host, hosting  # noqa: F401


@pytest.fixture
def contest(server):
    return Contest(server)
