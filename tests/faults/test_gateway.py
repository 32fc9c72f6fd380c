"""The gateway in a process of its own, with fake seats and no Ray."""

import json
import random
import resource
import signal
import time
from contextlib import contextmanager, suppress
from itertools import count

import httpx

from tests.clusters.conftest import serving
from tests.faults.commands import PATIENCE, Command

JOB = {"question": "Good?", "council": "play", "items": [{"id": n, "text": f"row {n}"} for n in range(100)]}
QUESTION = {"question": "Well?", "council": "play"}


class Idle:
    async def facts(self):
        return {}


def serve():
    with serving(Idle()) as client:
        print(client.base_url)
        signal.pause()


@contextmanager
def gateway(**faults):
    with Command(main=serve, **faults) as command:
        url = command.line()
        with httpx.Client(base_url=url, headers={"Authorization": "Bearer key-one"}, timeout=PATIENCE) as client:
            yield command, client
        command.signal(signal.SIGKILL)
        command.end()


def follow(client, id, rows):
    with client.stream("GET", f"/v1/jobs/{id}/stream", params={"after": len(rows)}) as stream:
        for line in stream.iter_lines():
            rows.append(json.loads(line))


def ended(client, id):
    for _ in range(100 * PATIENCE):
        if (state := client.get(f"/v1/jobs/{id}").json())["status"] not in ("queued", "running"):
            return state
        time.sleep(0.01)
    raise AssertionError("the job never ends")


def results(client, id):
    return [json.loads(line) for line in client.get(f"/v1/jobs/{id}/results").text.splitlines()]


def test_whatever_a_killed_gateway_acknowledged_is_there_once():
    chance, streamed, answers = random.Random(1), {}, {}
    for _ in range(4):
        with gateway(fuse=chance.randrange(1, 250)) as (_, client), suppress(httpx.TransportError):
            for number in count():
                id = client.post("/v1/jobs", json={**JOB, "question": f"{number}?"}).json()["id"]
                streamed[id] = []
                run = client.post("/v1/deliberations", json=QUESTION).json()
                answers[run["id"]] = run["answer"]
                for id, rows in streamed.items():
                    follow(client, id, rows)
    assert streamed
    assert answers
    with gateway() as (_, client):
        for id, rows in streamed.items():
            follow(client, id, rows)
            assert [row["id"] for row in results(client, id)] == list(range(100))
            assert sorted(rows, key=lambda row: row["id"]) == results(client, id)
        assert {id: client.get(f"/v1/deliberations/{id}").json()["answer"] for id in answers} == answers
        assert {ended(client, job["id"])["status"] for job in client.get("/v1/jobs").json()["jobs"]} == {"done"}


def test_a_full_disk_gets_a_507_and_loses_no_job(home):
    with gateway() as (command, client):
        id = client.post("/v1/jobs", json={**JOB, "items": JOB["items"] * 20}).json()["id"]
        command.limit_disk(0)
        for refused in (client.post("/v1/jobs", json=JOB), client.post("/v1/deliberations", json=QUESTION)):
            assert (refused.status_code, str(home) in refused.text) == (507, False)
        assert client.get(f"/v1/jobs/{id}").status_code in (200, 507)
        assert client.post("/v1/votes", json=JOB).status_code == 200
        command.limit_disk(resource.RLIM_INFINITY)
        for _ in range(1000):  # a job that has just failed takes a moment to let go
            if (state := ended(client, id))["status"] == "done":
                break
            assert "try again" in state["error"]
            client.post(f"/v1/jobs/{id}/resume")
        assert (state["done"], len(results(client, id))) == (2000, 2000)
    assert [path.name for path in home.glob("fleet/*/*")] == [id]


def test_a_damaged_job_is_not_denied_and_harms_no_other(home):
    with gateway() as (_, client):
        damaged, whole = (ended(client, client.post("/v1/jobs", json=JOB).json()["id"])["id"] for _ in range(2))
    next(home.glob(f"fleet/*/{damaged}/job.sqlite")).write_bytes(b"not a database" * 100)
    with gateway() as (_, client):
        assert {client.get(f"/v1/jobs/{damaged}{part}").status_code for part in ("", "/stream", "/results")} == {507}
        listed = {job["id"]: job["status"] for job in client.get("/v1/jobs").json()["jobs"]}
        assert listed == {whole: "done", damaged: "unreadable"}
