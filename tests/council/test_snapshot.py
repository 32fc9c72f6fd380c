import os
import time

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.council.planted import FILES, commit, git
from venire import InputError
from venire.ledger.review import Defect
from venire.prompts.review import listing
from venire.reviewing import findings, pieces, snapshot
from venire.reviewing.snapshot import Excerpt, Line, take
from venire.reviewing.testing import run_tests


@pytest.fixture
def repo(tmp_path):
    commit(tmp_path / "repo")
    return tmp_path / "repo"


def excerpt(text):
    return Excerpt("a.py", [Line(number, line) for number, line in enumerate(text.split("\n"), 1)])


def defect(quote, first, last=None, problem="It fails.", severity="high"):
    return Defect(
        path="a.py", first_line=first, last_line=last or first, quote=quote, problem=problem, severity=severity
    )


def test_the_commit_is_read_and_never_the_working_tree(repo, monkeypatch):
    first = git(repo, "rev-parse", "HEAD")
    commit(repo, {"shop/text.py": "later = 1\n"})
    (repo / "shop/users.py").write_text("edited = 1\n")
    (repo / "new.py").write_text("untracked = 1\n")
    monkeypatch.setenv("GIT_DIR", str(repo / "nothing"))
    pinned = take(repo, "HEAD~1")
    assert pinned.commit == first
    assert {path: "\n".join(file.numbered.values()) + "\n" for path, file in pinned.files.items()} == FILES


@pytest.mark.parametrize(
    ("folder", "paths", "found"),
    [
        ("", ["./shop/text.py"], ["text"]),
        ("", ["shop/"], ["orders", "text", "users"]),
        ("", ["*ers.py"], ["orders", "users"]),
        ("shop", ["users.py"], ["users"]),
        ("shop", [], ["orders", "text", "users"]),
    ],
)
def test_a_scope_is_files_folders_or_patterns(repo, folder, paths, found):
    commit(repo, {"shopping.txt": "milk\n"})
    assert list(take(repo / folder, paths=paths).files) == [f"shop/{name}.py" for name in found]


def test_bad_input_is_named(repo, tmp_path, monkeypatch):
    (tmp_path / "beside.txt").write_text("mine")
    for arguments, cause in [
        ({"paths": ["../beside.txt"]}, "leads out"),
        ({"paths": [str(tmp_path / "beside.txt")]}, "leads out"),
        ({"paths": ["sho"]}, "no file at"),
        ({"rev": "--all"}, "no commit"),
        ({"rev": "HEAD~1..HEAD"}, "no commit"),
        ({"base": "nothing"}, "no commit"),
    ]:
        with pytest.raises(InputError, match=cause):
            take(repo, **arguments)
    with pytest.raises(InputError, match="git cannot read"):
        take(tmp_path / "nowhere")
    monkeypatch.setattr(snapshot, "MOST_FILES", 2)
    with pytest.raises(InputError, match="narrow it"):
        take(repo)


def test_what_is_no_text_is_skipped_by_name_and_windows_text_is_read(repo, tmp_path, monkeypatch):
    (tmp_path / "beside.txt").write_text("private words")
    (repo / "link.py").symlink_to(tmp_path / "beside.txt")
    odd = {
        "a.png": b"\x89PNG\0",
        os.fsdecode(b"\xff.py"): "x = 1",
        "big.txt": "x\n" * 3000,
        "wide.ps1": "é\n".encode("utf-16"),
    }
    commit(
        repo,
        {**odd, "pad.py": " " * 3000 + "go()", "é [1].py": b"\xef\xbb\xbfone\r\ntwo\x0cthree # \0\r\ncaf\xe9 au lait"},
    )
    monkeypatch.setattr(snapshot, "LARGEST_FILE", 4000)
    pinned = take(repo)
    assert (pinned.skipped.keys() - pinned.unshown, pinned.unshown) == ({"link.py", "a.png"}, ["\\udcff.py", "big.txt"])
    assert pinned.files["é [1].py"].numbered == {1: "one", 2: "two\x0cthree # \ufffd", 3: "caf\ufffd au lait"}
    assert [pinned.files[name].numbered[1].strip() for name in ("pad.py", "wide.ps1")] == ["go()", "é"]
    assert "private" not in repr(pinned)


def test_a_diff_has_the_changes_since_the_fork_with_their_neighbours(repo):
    lines = [f"line {number}\n" for number in range(1, 101)]
    fork = commit(repo, {"long.txt": "".join(lines)})
    trunk = commit(repo, {"trunk.py": "other = 1\n"})
    git(repo, "checkout", "-q", fork)
    lines[49], lines[99] = "-- fifty\n", ""
    moved = {"shop/text.py": None, "text.py": FILES["shop/text.py"], "shop/users.py": None}
    commit(repo, {"long.txt": "".join(lines), "new.py": "new = 1\n", **moved})
    pinned = take(repo, base=trunk)
    assert (pinned.base, list(pinned.files), pinned.skipped) == (
        fork,
        ["long.txt", "new.py"],
        {"shop/users.py": "deleted"},
    )
    assert list(pinned.files["long.txt"].numbered) == [*range(40, 61), *range(90, 100)]
    shown = listing(pinned.files["long.txt"])
    assert "49 | line 49\n- | line 50\n+50 | -- fifty\n51 | line 51" in shown
    assert "60 | line 60\n...\n90 | line 90" in shown
    assert "99 | line 99\n- | line 100\n" in shown


@given(st.lists(st.integers(0, 400), min_size=1, max_size=400), st.integers(2000, 9000))
def test_pieces_cover_every_line_and_fit(widths, context):
    file = excerpt("\n".join("x" * width for width in widths))
    cut = pieces.split(file, context)
    assert {line for piece in cut for line in piece.lines} == set(file.lines)
    assert max(sum(len(line.text) for line in piece.lines) for piece in cut) <= (context - pieces.RESERVED) * 2.5
    assert sum(len(piece.lines) for piece in cut) <= 1.4 * len(widths)
    assert all(len(half.lines) < len(file.lines) for half in pieces.halves(file))


CODE = excerpt("def f(x):\n    total = 10\n\n    return total / x\n}")


@pytest.mark.parametrize(
    ("given", "lines"),
    [
        (defect("total = 10", 2), (2, 2)),
        (defect("2 |     total  =  10", 1, 4), (2, 2)),
        (defect("total = 10\nreturn total", 2, 4), (2, 4)),
        (defect("total = 10", 4), None),
        (defect("total = 1", 2), None),
        (defect("Total = 10", 2), None),
        (defect("return total // x", 4), None),
        (defect("total = 10", 2, 6), None),
        (defect("total = 10", 2, 1), None),
        (defect("total = 10", 1, 10**12), None),
        (defect("}", 5), None),
    ],
)
def test_a_quote_must_be_at_its_lines(given, lines):
    checked = findings.checked(given, CODE)
    assert (None if isinstance(checked, str) else (checked.first_line, checked.last_line)) == lines


def test_only_like_words_on_overlapping_lines_are_merged():
    same, alike = "It divides by zero when x is 0.", "It divides by zero if x is 0."
    reports = [
        defect("", 4, 4, same, "low"),
        defect("", 3, 4, alike),
        defect("", 4, 4, "Slow."),
        defect("", 9, 9, same),
    ]
    stock = [defect("", 20, 20, f"This code does not {what}.") for what in ("encrypt the disk", "close the file")]
    merged = [finding for finding, _ in findings.merge(enumerate([*reports, *stock], 1))]
    assert [(one.authors, one.severity, one.also) for one in merged] == [
        ([1, 2], "high", [same]),
        ([3], "high", []),
        ([4], "high", []),
        ([6], "high", []),
        ([5], "high", []),
    ]


def test_tests_run_on_a_copy_with_no_key_and_no_link_that_leads_out(repo, tmp_path, monkeypatch):
    (tmp_path / "beside.txt").write_text("private words")
    for name, target in {"out": tmp_path / "beside.txt", "shop/up": "..", "round": "shop/up/..", "in": "shop"}.items():
        (repo / name).symlink_to(target)
    commit(repo, {})
    monkeypatch.setenv("SOME_API_KEY", "sesame")
    command = "ls; ls in; echo key=$SOME_API_KEY; rm shop/text.py; pwd > " + str(tmp_path / "where") + "; exit 3"
    run = run_tests(take(repo, paths=["shop/text.py"]), command, 20)
    assert (run.status, run.output.split()) == (3, ["in", "shop", "orders.py", "text.py", "up", "users.py", "key="])
    assert (repo / "shop/text.py").exists()
    assert not os.path.lexists((tmp_path / "where").read_text().strip())


def test_tests_are_stopped_at_their_limit_with_what_they_started(repo):
    run = run_tests(take(repo), "yes | head -n 90000; sleep 60 & echo $!; wait", 1)
    assert (run.status, len(run.output)) == (None, 1500)
    pid, deadline = int(run.output.split()[-1]), time.monotonic() + 5
    while any(one.pid == pid and one.info["status"] != "zombie" for one in psutil.process_iter(["status"])):
        assert time.monotonic() < deadline
