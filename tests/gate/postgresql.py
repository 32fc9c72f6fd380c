"""Debian's PostgreSQL, run by an unprivileged user."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


@contextmanager
def cluster():
    """A cluster of the test's own, which listens only on a socket in its folder."""
    owner = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if owner:
            shutil.chown(folder, owner["user"])

        def run(program, *arguments):
            command = [f"{PROGRAMS}/{program}", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL, env={}, **owner)

        run("initdb", "-U", "venire", "-A", "trust", "--no-sync", "-E", "UTF8")
        run("pg_ctl", "-l", f"{folder}/log", "-o", f"-k {folder} -h '' -F", "start")
        try:
            yield f"postgresql://venire@/postgres?host={folder}"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
