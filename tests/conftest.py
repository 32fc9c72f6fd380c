import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from tests import tiny
from tests.council.debate import Debate
from tests.hosts import sealed  # noqa: F401
from tests.server import Server

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
# A shell's background job ignores Ctrl-C, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("VENIRE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def data():
    if not SHARED_DATA.is_dir() and not os.environ.get("CI"):
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def tiny_folders(tmp_path_factory):
    """Three families with random weights, saved as a user's model folders would be."""
    folders = [tmp_path_factory.mktemp(family) for family in ("llama", "olmo2", "granite")]
    for folder, family in zip(folders, ("llama", "olmo2", "granite"), strict=True):
        tiny.model(family).save_pretrained(folder)
        tiny.tokenizer().save_pretrained(folder)
    return folders


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def debate(server):
    return Debate(server)
