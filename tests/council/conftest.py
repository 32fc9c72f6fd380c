import pytest

from tests.council.contest import Contest


@pytest.fixture
def contest(server):
    return Contest(server)
