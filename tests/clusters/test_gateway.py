import asyncio
import json
import os
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import openai
import pytest
from typer.testing import CliRunner

from tests.clusters.conftest import MODEL, serving
from venire import InputError, Jury, SeatConfig, SetupError, dispatch, purging
from venire.seats.fake import FakeSeat
from venire_cli.main import app
from venire_clusters import server
from venire_clusters.gateway import jobs
from venire_clusters.host import Host
from venire_serving.contract import Absence, Lane, ModelError

OTHER = {"Authorization": "Bearer key-two"}
VOTE = {"question": "Is it liked?", "items": ["I love it.", "I hate it."]}
HELLO = [{"role": "user", "content": "Count from one to twenty in words."}]
ROOT = Path(__file__).parents[2]


class Scripted:
    """A backend that counts its reads, and can be held up or be down."""

    def __init__(self):
        self.open, self.down, self.lanes, self.texts, self.cancelled = threading.Event(), 0, set(), [], 0
        self.open.set()

    async def facts(self):
        return {"revision": "1"}

    async def reads(self, batch, lane):
        self.lanes.add(lane)
        try:
            while not self.open.is_set():
                await asyncio.sleep(0.01)
        except asyncio.CancelledError:
            self.cancelled += 1
            raise
        if self.down:
            self.down -= 1
            raise ConnectionError("a secret prompt")
        self.texts += [None] * len(batch["reads"])
        await asyncio.sleep(0.02)
        return [{"probabilities": [1.0, 0.0], "hard": True} for _ in batch["reads"]]


def until(condition):
    deadline = time.monotonic() + 30
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def finished(client, id):
    return until(lambda: (state := client.get(f"/v1/jobs/{id}").json())["status"] not in jobs.OPEN and state)


def lines(response):
    return [json.loads(line) for line in response.text.splitlines()]


def test_votes_agree_through_http_the_fleet_seat_compat_and_the_embedded_engine(gateway, monkeypatch):
    monkeypatch.setenv("VENIRE_API_KEY", "key-one")
    compat = {"id": "compat:small", "url": f"{gateway.base_url}/v1", "api_key_env": "VENIRE_API_KEY"}
    served = gateway.post("/v1/votes", json=VOTE).json()["verdicts"]
    for seat in (f"local:{MODEL}", f"fleet:small@{gateway.base_url}", compat):
        for row, verdict in zip(served, Jury(VOTE["question"], seats=[seat]).vote(VOTE["items"]), strict=True):
            assert row["probabilities"] == pytest.approx(verdict.probabilities, abs=0.06)


def test_the_fleet_seat_writes_under_a_grammar(gateway, monkeypatch):
    monkeypatch.setenv("VENIRE_API_KEY", "key-one")
    (verdict,) = Jury("Is it liked?", seats=[f"fleet:small@{gateway.base_url}/v1"], reason=True).vote(["I love it."])
    assert verdict.reasons["fleet:small"][0]["quote"] == "I love it."


def test_the_openai_client_works(gateway):
    client = openai.OpenAI(base_url=f"{gateway.base_url}/v1", api_key="key-one", max_retries=0)
    assert [model.id for model in client.models.list()] == ["small", "council/play"]
    ask = {"model": "small", "messages": HELLO, "temperature": 0, "max_tokens": 12}
    whole = client.chat.completions.create(**ask, logprobs=True, top_logprobs=2).choices[0]
    assert (whole.finish_reason, len(whole.logprobs.content), len(whole.logprobs.content[0].top_logprobs)) == (
        "length",
        12,
        2,
    )
    *chunks, last = client.chat.completions.create(**ask, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == whole.message.content
    assert last.usage.completion_tokens == 12

    class Pick(openai.BaseModel):
        liked: bool

    for model in ("small", "council/play"):
        assert isinstance(
            client.chat.completions.parse(model=model, messages=HELLO, response_format=Pick).choices[0].message.parsed,
            Pick,
        )
    streamed = client.chat.completions.create(model="council/play", messages=HELLO, stream=True)
    assert "FAKE" in "".join(chunk.choices[0].delta.content or "" for chunk in streamed)
    with pytest.raises(openai.NotFoundError, match="did you mean 'small'"):
        client.chat.completions.create(model="smol", messages=HELLO)


def nested(depth):
    return {"items": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("chat/completions", {"tools": [{}]}, 422, "tools"),
        ("chat/completions", {"n": 2}, 422, "n:"),
        ("chat/completions", {"presence_penalty": 1}, 422, "presence_penalty"),
        ("chat/completions", {"model": "council/play", "temperature": 1}, 422, "temperature"),
        (
            "chat/completions",
            {"response_format": {"type": "json_schema", "json_schema": {"schema": nested(99)}}},
            422,
            "deep",
        ),
        (
            "chat/completions",
            {"messages": [{"role": "user", "content": "word " * 3000}], "stream": True},
            413,
            "holds 2048",
        ),
        ("votes", {"seats": ["compat:judge@http://127.0.0.1:9/v1"]}, 422, "no seat"),
        ("votes", {"seats": [f"local:{MODEL}"]}, 422, "no seat"),
        ("votes", {"seats": [{"id": "fake:a"}]}, 422, "seats"),
        ("votes", {"items": ["a"] * 1001}, 413, "submit a job"),
        ("votes", {"items": ["a"] * 1000, "instructions": "a" * 100_000}, 413, "characters"),
        ("votes", {"options": ["one"]}, 422, "options"),
        ("votes", {"items": ["\ud800"]}, 422, "JSON"),
        ("jobs", {"evidence": ["nothing"]}, 422, "no column"),
        ("reads", {"texts": [[5, "a"]]}, 422, "keeps more"),
        ("reads", {"texts": [[0, "a" * 100_000], *[[100_000, ""]] * 1000]}, 413, "characters"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_its_cause(gateway, route, body, status, cause):
    usual = {
        "chat/completions": {"model": "small", "messages": HELLO},
        "reads": {"model": "small", "reads": [{"messages": HELLO, "options": ["a"]}]},
    }.get(route, VOTE)
    response = gateway.post(
        f"/v1/{route}", content=json.dumps(usual | body), headers={"Content-Type": "application/json"}
    )
    assert (response.status_code, cause in response.json()["error"]["message"]) == (status, True), response.text


def test_keys_hosts_origins_and_sizes_are_checked():
    with serving(Scripted(), max_body_mb=0.01, hosts=["fleet.corp.example"]) as client:
        for path in ("/v1/models", "/metrics", "/docs", "/openapi.json", "/nothing"):
            assert httpx.get(f"{client.base_url}{path}").status_code == 401
        assert httpx.get(f"{client.base_url}/healthz").status_code == 200
        tried = [{"Authorization": "Bearer key"}, {"Host": "evil.example"}, {"Origin": "http://evil.example"},
                 {"Origin": "null"}, {"Host": "fleet.corp.example:443"}]  # fmt: skip
        assert [client.get("/v1/models", headers=headers).status_code for headers in tried] == [401, 403, 403, 403, 200]
        assert [
            client.post("/v1/votes", content=body).status_code for body in (b" " * 20_000, iter([b" " * 20_000]))
        ] == [413] * 2
        assert not re.search(r"https?://|<script", client.get("/docs").text)


def test_another_address_needs_keys():
    with pytest.raises(SetupError, match="needs API keys"):
        server._bind(server.Place("0.0.0.0", 0), has_keys=False)


def test_one_key_sees_nothing_of_anothers():
    with serving(backend := Scripted()) as client:
        job = finished(client, client.post("/v1/jobs", json=VOTE).json()["id"])
        run = client.post("/v1/deliberations", json={"question": "Well?", "council": "play"}).json()
        paths = [f"/v1/jobs/{job['id']}{part}" for part in ("", "/results", "/stream")]
        for path in (*paths, f"/v1/deliberations/{run['id']}", run["report"], run["ledger"]):
            assert [client.get(path, headers=headers).status_code for headers in ({}, OTHER)] == [200, 404]
        assert client.post(f"/v1/jobs/{job['id']}/cancel", headers=OTHER).status_code == 404
        assert [client.get(f"/v1/{kind}", headers=OTHER).json()[kind] for kind in ("jobs", "deliberations")] == [[], []]
        theirs = client.post("/v1/jobs", json=VOTE, headers=OTHER).json()["id"]
        assert until(lambda: client.get(f"/v1/jobs/{theirs}", headers=OTHER).json()["summary"])["resumed"] == 0
        assert len({lane.tenant for lane in backend.lanes if lane.bulk}) == 2
        assert os.environ["VENIRE_HOME"] not in json.dumps([job, run])


def test_a_job_survives_a_cancel_a_restart_and_an_outage_and_counts_each_row_once(monkeypatch):
    monkeypatch.setattr(dispatch, "RETRY_SECONDS", ())
    monkeypatch.setattr(jobs, "PAUSES", (0, 0))
    backend, items = Scripted(), [{"id": number, "text": f"row {number}"} for number in range(20_000)]
    with serving(backend) as client:
        id = client.post("/v1/jobs", json={**VOTE, "items": items}).json()["id"]
        until(lambda: client.get(f"/v1/jobs/{id}").json()["done"])
        assert client.post(f"/v1/jobs/{id}/cancel").json()["status"] == "cancelled"
        assert client.get(f"/v1/jobs/{id}/results").status_code == 409
        early = lines(client.get(f"/v1/jobs/{id}/stream"))
        backend.open.clear()
        assert client.post(f"/v1/jobs/{id}/resume").json()["status"] in jobs.OPEN
        until(lambda: client.get(f"/v1/jobs/{id}").json()["status"] == "running")
        with pytest.raises(InputError, match="running"):
            purging.purge([id])
    backend.down = 2
    backend.open.set()
    with serving(backend) as client:
        streamed = early + lines(client.get(f"/v1/jobs/{id}/stream", params={"after": len(early)}))
        rows = lines(client.get(f"/v1/jobs/{id}/results"))
    assert [(row["id"], row["verdict"]) for row in rows] == [(number, "yes") for number in range(20_000)]
    assert sorted(streamed, key=lambda row: row["id"]) == rows
    assert len(backend.texts) < 22_000


def test_a_job_that_cannot_take_its_lock_fails_and_does_not_wait_for_ever(monkeypatch):
    monkeypatch.setattr(jobs, "RUNNING", "missing/running.lock")
    with serving(Scripted()) as client:
        assert finished(client, client.post("/v1/jobs", json=VOTE).json()["id"])["status"] == "failed"


def test_a_stream_that_no_replica_answers_is_counted():
    with serving(backend := Scripted()) as client:
        backend.running = Quick().running
        assert client.post("/v1/chat/completions", json={"model": "small", "messages": HELLO, "stream": True}).is_error
        assert 'operation="writes",outcome="outage"} 1' in client.get("/metrics").text


def test_past_its_capacity_it_answers_429_and_bulk_work_leaves_room():
    with serving(backend := Scripted(), max_requests=4) as client, ThreadPoolExecutor(12) as pool:
        backend.open.clear()
        bulk = [pool.submit(client.post, "/v1/votes", json={**VOTE, "items": ["a"] * 50}) for _ in range(6)]
        until(lambda: sum(call.done() for call in bulk) == 4)
        single = [pool.submit(client.post, "/v1/votes", json=VOTE) for _ in range(6)]
        until(lambda: sum(call.done() for call in single) == 4)
        assert client.get("/healthz").status_code == 200
        backend.open.set()
        for calls in (bulk, single):
            answers = sorted((call.result().status_code, call.result().headers.get("Retry-After")) for call in calls)
            assert answers == [(200, None)] * 2 + [(429, "1")] * 4


def test_work_is_dropped_when_its_caller_leaves():
    with serving(backend := Scripted()) as client:
        backend.open.clear()
        with pytest.raises(httpx.ReadTimeout):
            client.post("/v1/votes", json=VOTE, timeout=0.3)
        assert until(lambda: backend.cancelled) == 1


def test_records_are_purged_by_id_and_by_age(home):
    with serving(Scripted()) as client:
        job = finished(client, client.post("/v1/jobs", json=VOTE).json()["id"])["id"]
        old, new = (
            client.post("/v1/deliberations", json={"question": "Well?", "council": "play"}).json()["id"]
            for _ in range(2)
        )
    for path in next(home.rglob(job)).iterdir():
        os.utime(path, (time.time() - 5 * purging.DAY,) * 2)
    (own := home / "ledgers" / "own.jsonl").touch()
    for path in (own, *home.rglob(f"{old}*")):
        os.utime(path, (0, 0))
    with serving(Scripted()) as client:
        until(lambda: not list(home.rglob(f"{old}*")))
        assert (client.get("/v1/deliberations").json()["deliberations"], own.exists()) == ([new], True)
    assert json.loads(CliRunner().invoke(app, ["purge", "--older-than", "1", "--json"]).stdout)["purged"] == [
        job,
        "own",
    ]
    assert list(purging.stored()) == purging.purge([new]) == [new]
    assert not purging.stored()


def test_the_dashboard_asks_only_for_metrics_that_exist(gateway):
    gateway.post("/v1/votes", json=VOTE)
    served = gateway.get("/metrics").text
    assert all(
        f"\n{name}" in served for name in re.findall(r"venire_\w+", (ROOT / "helm/dashboards/venire.json").read_text())
    )


def test_the_sweep_writes_its_figures_and_its_plot(tmp_path):
    with serving(Scripted(), known={}) as client:
        arguments = ["--url", str(client.base_url), "--load", "1", "--load", "4", "--seconds", "0.3"]
        assert CliRunner().invoke(app, ["bench", "serve", *arguments, "-o", str(tmp_path / "a.json")]).exit_code == 0
    levels = json.loads((tmp_path / "a.json").read_text())["levels"]
    assert [(level["callers"], level["answered"] >= level["callers"], level["failed"]) for level in levels] == [
        (1, True, 0),
        (4, True, 0),
    ]
    assert "data:image/svg" in (tmp_path / "a.html").read_text()


class Quick(Host):
    """A replica with a fake seat for its engine, which ends every job at once."""

    def __init__(self):
        self.engine, self._facts, self._seat = self, {"revision": "1"}, FakeSeat(SeatConfig(id="fake:a"))

    async def read(self, reads, lane):
        return await self._seat.read(reads)

    async def write(self, writes, stream=None, lane=None):
        return await self._seat.write(writes)


def test_a_soak_does_every_kind_of_work_and_follows_the_memory(tmp_path):
    with serving(Quick(), known={}) as client:
        arguments = ["--url", str(client.base_url), "--minutes", "0.02", "-o", str(tmp_path / "a.json"), "--json"]
        arguments += ["--pause", "0.05"]
        result = json.loads(CliRunner().invoke(app, ["bench", "soak", *arguments], catch_exceptions=False).stdout)
    assert [(kind["answered"] > 0, kind["failed"]) for kind in result["kinds"].values()] == [(True, 0)] * 10
    assert min(result["processes"]["gateway"]["quarters_bytes"]) > 20e6
    assert "streamed chat" in (tmp_path / "a.html").read_text()
    with pytest.raises(SetupError, match="own machine"):
        CliRunner().invoke(app, ["bench", "soak", *arguments], catch_exceptions=False)


def test_schemathesis_finds_no_server_error(tmp_path):
    with serving(Quick(), known={}) as client:
        api = client.get("/openapi.json").json()
        for body in api["components"]["schemas"].values():  # or nearly every request would end at a 404
            names = {
                "model": ["small", "council/play"],
                "council": ["play"],
                "seats": [[], ["fake:a", "small"]],
                "chair": [None],
            }
            body["properties"] |= {
                name: {"enum": values} for name, values in names.items() if name in body["properties"]
            }
        (tmp_path / "api.json").write_text(json.dumps(api))
        options = ["--checks", "not_a_server_error", "--seed", "1", "--max-examples", "25", "--phases", "fuzzing"]
        command = [Path(sys.executable).with_name("schemathesis"), "run", "api.json", "--url", str(client.base_url)]
        result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[:4000]


def test_a_replica_that_gives_only_absences_fails_its_health_check():
    async def absent(reads, lane=None):
        return [Absence("error", "broken")] * len(reads)

    (broken := Quick()).read = absent
    asyncio.run(broken.reads({"texts": [], "reads": [{"messages": HELLO, "options": ["a"]}]}, Lane()))
    with pytest.raises(ModelError, match="broken"):
        asyncio.run(broken.check_health())
