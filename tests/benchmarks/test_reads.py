import json

import pytest
from typer.testing import CliRunner

from tests import tiny
from venire import InputError
from venire_benchmarks.workloads import WORKLOADS, source_words
from venire_cli.main import app


def test_a_workload_is_the_same_for_a_seed_and_cold_for_a_nonce():
    words = source_words(None, "0")
    for workload in WORKLOADS:
        assert workload.reads(words, "0", 1, "1111") == workload.reads(words, "0", 1, "1111")
        assert workload.reads(words, "0", 1, "1111") != workload.reads(words, "1", 1, "1111")
        assert all(
            read.messages[0]["content"].startswith("Batch 2222") for read in workload.reads(words, "0", 1, "2222")
        )


def test_a_file_gives_its_running_text(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,text\n" + "".join(f"r{n},word {n}\n" for n in range(100)))
    assert source_words(path, "0")[:4] == ["word", "0", "word", "1"]
    path.write_text("text\ntoo short\n")
    with pytest.raises(InputError, match="at least 200"):
        source_words(path, "0")


def test_the_engine_and_a_peer_get_the_same_work(tmp_path, server):
    model = tiny.model("llama")
    model.config.max_position_embeddings = 4096
    model.save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    server.models = [str(tmp_path)]
    arguments = ["bench", "reads", "--seat", f"local:{tmp_path}", "--repeats", "1"]
    result = json.loads(CliRunner().invoke(app, [*arguments, "--peer", server.url, "--json"]).stdout)
    assert len(server.requests) == 32 + sum(workload["reads"] for workload in result["workloads"])
    for workload in result["workloads"]:
        ours, peer = (figures["reads_per_second"] for figures in workload["engines"].values())
        assert workload["ratio"] == pytest.approx(ours / peer)
    _, alone, lenses, _ = (workload["distinct_tokens"] / workload["tokens"] for workload in result["workloads"])
    assert lenses < 0.3 < 0.8 < alone
    assert "geometric mean" in CliRunner().invoke(app, arguments).stdout
