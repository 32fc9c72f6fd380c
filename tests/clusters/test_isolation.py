import json
import os
import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.clusters.conftest import MODEL
from venire_clusters import isolation

LOOPBACK_ONLY = Path(__file__).parents[3] / "shared" / "bin" / "loopback-only"
WRAPPERS = re.compile(r"RAY_|VLLM_|DO_NOT_TRACK|HF_HUB_OFFLINE")
SCENARIO = [sys.executable, str(Path(__file__).with_name("scenarios.py"))]


def check_settings(tmp_path):
    settings = isolation.environment({"HOME": str(tmp_path), "RAY_USAGE_STATS_ENABLED": "1"}, one_machine=True)
    assert (Path(settings["HOME"]) / "ray_bootstrap_config.yaml").read_text().strip() == "{}"
    assert settings["RAY_USAGE_STATS_REPORT_URL"].startswith("http://127.0.0.1:")
    assert [
        settings[f"RAY_{name}"] for name in ("USAGE_STATS_ENABLED", "ENABLE_WINDOWS_OR_OSX_CLUSTER", "AUTH_MODE")
    ] == ["0", "0", "token"]
    assert (settings["VLLM_NO_USAGE_STATS"], settings["HF_HOME"]) == ("1", f"{tmp_path}/.cache/huggingface")
    assert stat.S_IMODE(Path(settings["RAY_AUTH_TOKEN_PATH"]).stat().st_mode) == 0o600
    assert not (tmp_path / "ray_bootstrap_config.yaml").exists()


def in_namespace(*command):
    if not LOOPBACK_ONLY.exists() and not os.environ.get("CI"):
        pytest.skip("there is no loopback-only network to start Ray in")
    result = subprocess.run([LOOPBACK_ONLY, *command], capture_output=True, text=True, timeout=1500)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]
    return result


def test_the_settings_are_built_from_a_clean_environment(tmp_path):
    check_settings(tmp_path)
    assert isolation.environment({"HOME": str(tmp_path)}, one_machine=False)["RAY_worker_niceness"] == "0"
    code = "import sys, venire_clusters.server, venire_cli.main; sys.exit('ray' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_whole_run_connects_to_nothing_but_loopback(tmp_path, home):
    check_settings(tmp_path)  # Ray is started only if they hold
    (user := tmp_path / "user").mkdir()
    models = [{"model": MODEL, "name": name} for name in ("student", "chair")]
    council = {
        "members": [{"id": "fleet:student", "lens": lens} for lens in ("Be bold.", "Be careful.")],
        "chairman": "fleet:chair",
    }
    (tmp_path / "fleet.yaml").write_text(json.dumps({"models": models, "councils": [council]}))
    clean = {name: value for name, value in os.environ.items() if not WRAPPERS.match(name)}
    clean |= {"HOME": str(user), "HF_HOME": os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")}
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=connect,sendto,sendmmsg",
        "-e",
        "signal=none",
        "-s",
        "0",
    ]
    environment = ["env", "-i", *(f"{name}={value}" for name, value in clean.items())]
    result = in_namespace(*environment, *trace, "-o", tmp_path / "trace", *SCENARIO, "whole", tmp_path / "fleet.yaml")
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', (tmp_path / "trace").read_text()))
    assert "127.0.0.1" in addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not (user / "ray_bootstrap_config.yaml").exists()
    assert "xyzzy" not in result.stdout + result.stderr


@pytest.mark.skipif("VENIRE_TEST_CLUSTER" not in os.environ, reason="`make test-cluster` runs it; it takes minutes")
def test_a_job_loses_and_doubles_no_row_when_its_cluster_is_killed_piece_by_piece(tmp_path):
    (tmp_path / "fleet.yaml").write_text(
        json.dumps({"hardware": {"nodes": 2}, "models": [{"model": MODEL, "replicas": 2}]})
    )
    assert "1000 rows" in in_namespace(*SCENARIO, "killing", tmp_path / "fleet.yaml").stdout
