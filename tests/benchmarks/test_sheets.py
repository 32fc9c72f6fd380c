import json

import pytest
from typer.testing import CliRunner

from tests import tiny
from tests.council.debate import sheet
from tests.server import text
from venire_cli.main import app


def test_only_valid_sheets_count_and_the_peers_better_way_is_the_one_to_beat(tmp_path, server, monkeypatch):
    monkeypatch.setattr("venire_benchmarks.sheets.LOADS", ((2, 1),))
    model = tiny.model("llama")
    model.config.max_position_embeddings = 4096
    model.save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    server.models = [str(tmp_path)]
    server.reply = lambda body: text(json.dumps(sheet(1, confidence=0.5 if "structured_outputs" in body else 7)))
    arguments = ["bench", "sheets", "--seat", f"local:{tmp_path}", "--repeats", "1", "--peer", server.url, "--json"]
    (load,) = json.loads(CliRunner().invoke(app, arguments).stdout)["loads"]
    ours, schema, grammar = load["engines"].values()
    assert [one["valid_share"] for one in (ours, schema, grammar)] == [1, 0, 1]
    assert grammar["each_repeat"][0]["characters"] == 2 * 80
    assert load["ratio"] == pytest.approx(ours["characters_per_second"] / grammar["characters_per_second"])
