"""The limits of `review` and of a council's files are refused under the caps of test_limits.py."""

import subprocess
from pathlib import Path

import pytest

from tests.council.planted import commit, git
from tests.faults.commands import COUNCIL, refusal
from tests.faults.test_limits import ASK, MEMORY, hollow, written

REVIEW = ["review", "--repo", "repo", *COUNCIL]


def holding(files):
    commit(Path("repo"), files)
    return REVIEW


def changed(text):
    holding({"a.py": "x = 1\n"})
    return [*holding({"a.py": text}), "--base", "HEAD~1"]


def repeated(content, levels, name="a"):
    """A commit of a few objects that holds one file 10 ** levels times."""
    commit(Path("repo"), {"a.py": "x = 1\n", "b.png": content})
    entry = f"100644 blob {git('repo', 'rev-parse', 'HEAD:b.png')}"
    for _ in range(levels):
        listing = "".join(f"{entry}\t{name}{n}.png\n" for n in range(10))
        tree = subprocess.check_output(["git", "-C", "repo", "mktree"], input=listing, text=True).strip()
        entry = f"040000 tree {tree}"
    top = f"{entry}\tall\n100644 blob {git('repo', 'rev-parse', 'HEAD:a.py')}\ta.py\n"
    tree = subprocess.check_output(["git", "-C", "repo", "mktree"], input=top, text=True).strip()
    return [*REVIEW, "--rev", git("repo", "commit-tree", tree, "-m", "Many")]


def asking(text):
    return ["ask", "--file", written("a.txt", text), *COUNCIL]


def sized(size):
    with Path(name := hollow("a.txt")).open("a") as file:
        file.truncate(size)
    return name


PAST = {
    "files": (lambda: repeated("x = 1\n", 4), "2,000 files"),
    "lines": (lambda: holding({"a.py": "x" + "\n" * 16_000_000}), "400,000 lines"),
    "changed lines": (lambda: changed("x\n" * 500_000), "400,000 lines"),
    "code": (lambda: holding({"a.py": f"{'x' * 999}\n" * 4001}), "4,000,000 characters"),
    "paths": (lambda: repeated("x", 9, "a" * 200), "128 MB"),
    "copy": (lambda: [*repeated("\0" * 3_000_000, 3), "--path", "a.py", "--test-cmd", "true"], "2 GB"),
    "document": (lambda: [*ASK, "--context", sized(250 << 20)], "4,000,000 characters"),
    "questions": (lambda: asking("Why?\n" * 6_000_000), "100,000 rows"),
    "their characters": (lambda: asking(f"{'x' * 1_000_000}\n" * 101), "100,000,000 characters"),
}


@pytest.mark.parametrize("name", PAST)
def test_a_command_refuses(name):
    arguments, words = PAST[name]
    assert words in refusal(*arguments(), memory=MEMORY)
