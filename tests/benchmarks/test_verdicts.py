import json

import pytest

from venire import InputError, Jury, blocking
from venire_benchmarks.verdicts import measure


def test_each_side_is_timed_alone_and_compared_once_all_are(server, tmp_path):
    (file := tmp_path / "rows.json").write_text(json.dumps([{"text": f"good {n}", "gold": "yes"} for n in range(20)]))
    ours = Jury("Well?", seats=[{"id": "fake:judge", "script": [{"when": "good 1", "vote": "no"}, {"vote": "yes"}]}])

    def run(peers, rows=10):
        return blocking.wait(measure(file, rows, ours, peers, tmp_path / "result.json", print))

    assert run({})["missing"] == ["judge"]
    result = run({"judge": Jury("Well?", seats=[server.seat])})
    assert [side["accuracy"] for side in result["sides"].values()] == [0.6, 1]
    assert result["ratio"] == pytest.approx(result["runs"]["judge"]["seconds"] / result["runs"]["venire"]["seconds"])
    with pytest.raises(InputError, match="other work"):
        run({}, rows=5)
