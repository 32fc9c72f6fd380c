"""Runs `venire` in a process of its own, to be killed or starved. Forked from a warm one, it starts at once."""

import json
import multiprocessing
import os
import resource
import signal
import sys
import threading
from pathlib import Path
from typing import NamedTuple

import psutil

FAKES = ["--seat", "fake:a", "--seat", "fake:b", "--seat", "fake:c"]
COUNCIL = [*FAKES[:4], "--chair", "fake:d"]
VOTE = ["vote", "rows.csv", "-q", "Good?", "-o", "out.jsonl", "--json", *FAKES]
ASK = ["ask", "--file", "questions.txt", "-o", "out.jsonl", "--seed", 1, "--json", *COUNCIL]
PATIENCE = 120  # seconds; only a test that has failed waits so long
CPU_SECONDS = 30
STEPS = {
    "executemany",
    "executescript",
    "write",
    "writelines",
    "flush",
    "fsync",
    "replace",
    "rename",
    "unlink",
    "close",
}

FORKS = multiprocessing.get_context("forkserver")


class Ending(NamedTuple):
    status: int
    out: str
    err: str


class Command:
    """`disk` is the most bytes that a file may have, and `memory` the most that the process may add.

    With `fuse`, it sends itself the signal `blow` just before its step of that number. A step is a call that
    touches the disk, and a fuse of 0 only counts them. `main` stands in for the command line.
    """

    def __init__(self, *arguments, disk=None, memory=None, fuse=None, blow=signal.SIGKILL, main=None):
        self.steps = FORKS.RawValue("q")
        (self._out, out), (self._err, err) = FORKS.Pipe(False), FORKS.Pipe(False)
        place = dict(os.environ), os.getcwd(), out, err  # noqa: PTH109
        self._process = FORKS.Process(
            target=_become, args=(arguments, main, place, (disk, memory), (self.steps, fuse, blow))
        )
        with out, err:
            self._process.start()

    def signal(self, number):
        if self._process.is_alive():
            os.kill(self._process.pid, number)

    def limit_disk(self, size):
        resource.prlimit(self._process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def line(self):
        """The next on stdout, or nothing if it has ended."""
        text = b""
        while self._out.poll(PATIENCE) and (byte := os.read(self._out.fileno(), 1)) not in b"\n":
            text += byte
        return text.decode()

    def end(self):
        texts = {self._out: b"", self._err: b""}
        left = set(texts)
        while left:
            ready = multiprocessing.connection.wait(left, PATIENCE)
            assert ready, "it hangs"
            for pipe in ready:
                texts[pipe] += (piece := os.read(pipe.fileno(), 1 << 16))
                left -= set() if piece else {pipe}
        self._process.join()
        ending = Ending(self._process.exitcode, *(text.decode() for text in texts.values()))
        assert "Traceback" not in ending.err, ending.err[-1500:]
        return ending

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()
        self._out.close()
        self._err.close()


def venire(*arguments, **limits):
    with Command(*arguments, **limits) as command:
        return command.end()


def refusal(*arguments, **limits):
    """The sentence with which a command stops."""
    status, _, err = venire(*arguments, **limits)
    assert status == 2, err
    return err.splitlines()[-1]


def _become(arguments, main, place, limits, fuse):
    from venire_cli import main as entry

    _settle(*place)
    _limit(*limits)
    _light(*fuse)
    sys.argv = ["venire", *map(str, arguments)]
    main(*arguments) if main else entry.main()


def _settle(environment, folder, out, err):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    os.dup2(out.fileno(), 1)
    os.dup2(err.fileno(), 2)
    sys.stdout, sys.stderr = (open(number, "w", 1, closefd=False) for number in (1, 2))  # noqa: SIM115
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _limit(disk, memory):
    if disk is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (disk, resource.RLIM_INFINITY))
    if memory is not None:
        resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + memory,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _light(steps, fuse, blow):
    def step(frame, event, function):
        if event != "c_call" or function.__name__ not in STEPS:
            return
        ours = frame.f_globals.get("__name__", "").startswith(("venire.", "venire_clusters.", "pathlib"))
        if ours and not isinstance(function.__self__, str | bytes):
            steps.value += 1
            if 0 < fuse <= steps.value:
                signal.raise_signal(blow)

    if fuse is not None:
        threading.setprofile(step)
        sys.setprofile(step)


def summary(*arguments, **limits):
    status, out, err = venire(*arguments, **limits)
    assert status == 0, err
    return json.loads(out)


def lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]
