"""The most memory that an engine's processes have held."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil


def peak_bytes(url: str | None) -> int | None:
    """Of this process, or of the server at a URL. None if that is on another machine, or hidden from us."""
    with suppress(psutil.Error, OSError):
        if url is None:
            return _peak(psutil.Process())
        address = urlsplit(url)
        for socket in psutil.net_connections("tcp") if address.hostname in ("127.0.0.1", "localhost", "::1") else ():
            if (
                socket.status == psutil.CONN_LISTEN
                and socket.laddr
                and socket.laddr.port == address.port
                and socket.pid
            ):
                server = psutil.Process(socket.pid)
                return sum(map(_peak, [server, *server.children(recursive=True)]))
    return None


def _peak(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return sum(int(kilobytes) << 10 for kilobytes in re.findall(r"VmHWM:\s*(\d+)", status))
