"""The settings without which Ray and vLLM call outside hosts, or listen with no password.

Ray asks the cloud's metadata service what it runs on, even with its usage statistics off, unless it finds
a cluster's config in HOME. So its processes get a HOME of their own, with an empty one in it.
"""

import os
import secrets
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from venire import home
from venire.errors import SetupError
from venire_serving.quiet import QUIET

# A node's housekeeping takes the cores from its models, and one machine needs little.
FRUGAL = {"RAY_enable_metrics_collection": "false", "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5"}
# At Ray's niceness of 15, any other busy process would leave a replica a thirtieth of a core.
USUAL = {"RAY_AUTH_MODE": "token", "RAY_worker_niceness": "0"}


def environment(given: Mapping[str, str], one_machine: bool) -> dict[str, str]:
    """What must be added to an environment before Ray is imported. It makes the files that these point to."""
    private, own = home.folder("ray"), Path(given.get("HOME") or Path.home())
    (private / "ray_bootstrap_config.yaml").write_text("{}\n")
    cache = given.get("XDG_CACHE_HOME") or str(own / ".cache")
    kept = {"XDG_CACHE_HOME": cache, "HF_HOME": f"{cache}/huggingface", "PYTHONUSERBASE": str(own / ".local")}
    kept |= USUAL | (FRUGAL if one_machine else {})
    if not given.get("RAY_AUTH_TOKEN"):
        theirs = own / ".ray" / "auth_token"
        kept["RAY_AUTH_TOKEN_PATH"] = str(theirs if theirs.exists() else _token_file(private))
    return {
        **{name: given.get(name) or value for name, value in kept.items()},
        **QUIET,
        "HOME": str(private),
        "VENIRE_HOME": str(private.parent.resolve()),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0" if one_machine else "1",  # at 0, Ray binds loopback alone
    }


def apply(one_machine: bool) -> None:
    if "ray" in sys.modules:
        raise SetupError("Ray was imported before Venire could turn off its outside calls; use a process of its own.")
    os.environ.update(environment(os.environ, one_machine))


def _token_file(folder: Path) -> Path:
    path = folder / "token"
    with suppress(FileExistsError), open(path, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(secrets.token_hex(32))
    return path
