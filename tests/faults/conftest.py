import os
from multiprocessing import forkserver
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def warm():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
        forkserver.set_forkserver_preload(["tests.faults.warm"])
        forkserver.ensure_running()


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = (f"r{n},good {n},{'yes' if n % 3 else 'no'}\n" for n in range(120))
    (tmp_path / "rows.csv").write_text("id,text,gold\n" + "".join(lines))
    (tmp_path / "questions.txt").write_text("Thé?\nЧай?\n茶?\n", "utf-8")
