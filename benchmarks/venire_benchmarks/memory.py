"""The memory that a server's processes hold, and the most that they have held."""

import os
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil

REPLICA = re.compile(r"ServeReplica:venire:(.+)-[0-9a-f]{6}\b")  # how Ray titles its process


def peak_bytes(url: str | None) -> int | None:
    """Of this process, or of the server at a URL. None if that is on another machine, or hidden from us."""
    if url is None:
        return peak_of(os.getpid())
    with suppress(psutil.Error, OSError):
        if server := _listener(url):
            return sum(_status(one, "VmHWM") for one in (server, *server.children(recursive=True)))
    return None


def peak_of(process: int) -> int | None:
    with suppress(psutil.Error, OSError):
        return _status(psutil.Process(process), "VmHWM")
    return None


def held(url: str) -> dict[str, int]:
    """By a gateway, each model's replicas and the rest of its Ray. Mapped files, which the system may drop, aside."""
    sizes, gateway = Counter[str](), _listener(url)
    for process in (gateway, *gateway.children(recursive=True)) if gateway else ():
        with suppress(psutil.Error, OSError):  # it has just ended
            titles = " ".join(part for one in (process, *process.parents()) for part in one.cmdline()[:1])
            name = replica[1] if (replica := REPLICA.search(titles)) else "gateway" if process is gateway else "Ray"
            sizes[name] += _status(process, "RssAnon|RssShmem|VmSwap")
    return dict(sizes)


def _listener(url: str) -> psutil.Process | None:
    address = urlsplit(url)
    for socket in psutil.net_connections("tcp") if address.hostname in ("127.0.0.1", "localhost", "::1") else ():
        if socket.status == psutil.CONN_LISTEN and socket.laddr and socket.laddr.port == address.port and socket.pid:
            return psutil.Process(socket.pid)
    return None


def _status(process: psutil.Process, fields: str) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return sum(int(kilobytes) << 10 for kilobytes in re.findall(rf"(?:{fields}):\s*(\d+)", status))
