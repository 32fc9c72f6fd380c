"""`venire pull` against a stand-in for the hub, on loopback."""

import hashlib
import json
import signal
import subprocess
import threading
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import safetensors.numpy

from tests.cli.test_commands import VENIRE
from tests.faults.commands import PATIENCE
from tests.server import Handler, Server
from venire_serving import hub
from venire_serving.contract import ModelError

MODEL, COMMIT = "lab/model", "c" * 40
FILES = {name: json.dumps({"is": name}).encode() for name in ("config.json", "tokenizer.json", "tokenizer_config.json")}
FILES |= {"chat_template.jinja": b"{{ messages }}", "model.safetensors": safetensors.numpy.save({"w": np.zeros(999)})}


class Hub(Handler):
    """Of the file `server.cut` it sends half, and then waits for `server.go`."""

    def do_HEAD(self):
        self.begin(FILES[self.path.rpartition("/")[2]])

    def do_GET(self):
        path = urlsplit(self.path).path
        if "/tree/" in path:
            self.answer(200, [{"type": "file", "path": n, "size": len(c), "oid": tag(c)} for n, c in FILES.items()])
        elif "/resolve/" not in path:
            self.answer(200, {"id": MODEL, "sha": COMMIT, "siblings": [{"rfilename": name} for name in FILES]})
        else:
            self.send(path.rpartition("/")[2])

    def send(self, name):
        self.server.requests.append(name)
        self.begin(content := FILES[name])
        self.wfile.write(content[: len(content) // 2] if name == self.server.cut else content)
        if name == self.server.cut:
            self.server.reached.set()
            self.server.go.wait(PATIENCE)

    def begin(self, content):
        self.send_response(200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", f'"{tag(content)}"')
        if self.command == "HEAD":  # a body with no length ends where its connection does
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()


def tag(content):
    return hashlib.sha1(content).hexdigest()


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    with Server(Hub) as server:
        server.reached, server.go = threading.Event(), threading.Event()
        monkeypatch.setenv("HF_ENDPOINT", server.url.removesuffix("/v1"))
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        yield server
        server.go.set()


def pull(*arguments):
    """A new interpreter, since the hub's client reads its settings once."""
    command = [VENIRE, "pull", MODEL, "--json", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    ("cut", "blow", "status", "arguments"),
    [
        ("chat_template.jinja", signal.SIGKILL, -9, []),
        ("model.safetensors", signal.SIGINT, 130, ["--to", "models"]),
        ("model.safetensors", None, 2, []),
    ],
)
def test_a_download_that_is_cut_short_is_no_model_until_it_is_finished(stand_in, cut, blow, status, arguments):
    stand_in.cut = cut
    with pull(*arguments) as first:
        assert stand_in.reached.wait(PATIENCE)
        first.send_signal(blow) if blow else stand_in.go.set()
        err = first.communicate(timeout=PATIENCE / 2)[1]  # the rest of the file does not come
    assert (first.returncode, "Traceback" in err) == (status, False)
    assert blow == signal.SIGKILL or "again" in err.splitlines()[-1]
    assert not any(Path().rglob("model.safetensors"))
    assert cut == "model.safetensors" or "model.safetensors" not in stand_in.requests
    stand_in.cut, stand_in.requests = None, []
    with pull(*arguments) as second:
        folder = Path(json.loads(second.communicate()[0])["models"][MODEL])
    assert {name: (folder / name).read_bytes() for name in FILES} == FILES
    assert cut != "model.safetensors" or stand_in.requests == [cut]


def test_a_damaged_file_is_named_where_it_really_lies(tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "model.safetensors.index.json").symlink_to(blob := tmp_path / "blob")
    blob.write_text('{"weight_map": {"w": "model.safe')
    with pytest.raises(ModelError, match="blob is damaged"):
        hub.locate(str(tmp_path))
