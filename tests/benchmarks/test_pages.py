import json

import pytest
from typer.testing import CliRunner

from venire import InputError
from venire_benchmarks import pages
from venire_cli.main import app

PEER = "<script>$\\frac</script>"


def saved(path, rate, **changes):
    engines = {"venire": {"reads_per_second": rate}, PEER: {"reads_per_second": 5}}
    workloads = [{"name": "short", "engines": engines, "floor_reads_per_second": 40}]
    result = {"format": "venire.bench.reads", "version": 1, "precision": "int8", "workloads": workloads, **changes}
    path.write_text(json.dumps(result))
    return str(path)


def compare(*arguments):
    return CliRunner().invoke(app, ["bench", "compare", *map(str, arguments)], catch_exceptions=False).stdout


def test_two_results_are_compared_with_the_settings_that_differ(tmp_path):
    files = saved(tmp_path / "a.json", 10, precision="float32"), saved(tmp_path / "b.json", 25)
    found = json.loads(compare(*files, "-o", tmp_path / "c.html", "--json"))
    assert found["changes"][0] == {"work": "short", "who": "venire", "before": 10, "after": 25, "ratio": 2.5}
    assert found["differences"] == ["precision: float32, then int8"]
    page = (tmp_path / "c.html").read_text()
    assert "data:image/svg" in page
    assert "<td>2.5</td>" in page
    assert "<script" not in page


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"version": 2}, "later Venire"),
        ({"format": "other"}, "not the result"),
        ({"workloads": [3]}, "not the result"),
        ({"format": "venire.bench.serve", "levels": []}, "cannot be compared"),
    ],
)
def test_a_file_that_cannot_be_compared_is_named(tmp_path, changes, words):
    with pytest.raises(InputError, match=words):
        compare(saved(tmp_path / "a.json", 1), saved(tmp_path / "b.json", 1, **changes))


def test_a_results_page_replaces_only_an_earlier_one(tmp_path):
    saved(path := tmp_path / "a.json", 10)
    page = pages.write(json.loads(path.read_text()), path)
    pages.check_destination(path)
    page.write_text("mine")
    with pytest.raises(InputError, match="would be replaced"):
        pages.check_destination(path)
