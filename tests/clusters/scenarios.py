"""Runs of a real fleet. Each is a program of its own, started in a network that has only loopback."""

import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

VENIRE = str(Path(sys.executable).with_name("venire"))
CLIENT = httpx.Client(base_url="http://127.0.0.1:8000", timeout=300, trust_env=False)
STARTED = []
ROWS = 1000  # long ones, so that they make many batches


def start(*arguments):
    STARTED.append(psutil.Popen([VENIRE, *arguments], stdout=subprocess.PIPE, text=True))
    return STARTED[-1]


def serve(*arguments):
    gateway = start("serve", "--json", *arguments)
    assert json.loads(gateway.stdout.readline())["url"] == CLIENT.base_url
    return gateway


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for one in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                one.kill()


def until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.3)


def replicas(node):
    return [one for one in node.children(recursive=True) if "Instruct" in " ".join(one.cmdline()[:1])]


def whole(fleet):
    gateway = serve("--fleet", fleet)
    family = gateway.children(recursive=True)
    assert CLIENT.get("/readyz").status_code == 200
    votes = CLIENT.post("/v1/votes", json={"question": "Is it liked?", "items": ["I love xyzzy."]}).json()
    assert votes["verdicts"][0]["status"] == "decided", votes
    chat = {"model": "chair", "messages": [{"role": "user", "content": "Say xyzzy."}], "max_tokens": 5, "stream": True}
    assert CLIENT.post("/v1/chat/completions", json=chat).text.endswith("[DONE]\n\n")
    logs = Path(
        next(part for one in family for part in one.cmdline() if part.startswith("--log_dir=")).partition("=")[2]
    )
    assert not any(b"xyzzy" in path.read_bytes() for path in logs.rglob("*") if path.is_file())
    with ThreadPoolExecutor() as pool:  # it is told to stop while this is under way, and finishes it first
        asked = pool.submit(CLIENT.post, "/v1/deliberations", json={"question": "Should we sell xyzzy?", "seed": 1})
        until(lambda: CLIENT.get("/v1/deliberations").json()["deliberations"])
        gateway.send_signal(signal.SIGTERM)
        run = asked.result().json()
    assert (run["calls"], run["invalid_calls"], run["absences"]) == (7, 0, 0), run
    assert gateway.wait(60) == 0
    assert not [one for one in psutil.wait_procs(family, 20)[1] if one.status() != psutil.STATUS_ZOMBIE]


def killing(fleet):
    head = start("node", "--ip", "127.0.0.2")
    time.sleep(10)
    worker = start("node", "--ip", "127.0.0.3", "--join", "127.0.0.2:6379")
    until(lambda: any("raylet" in one.name() for one in worker.children()))
    time.sleep(3)
    gateway = serve("--fleet", fleet, "--address", "127.0.0.2:6379")
    assert (len(replicas(head)), len(replicas(worker))) == (1, 1)
    opening = "The shop wrote to thank us for the order, and asked how the delivery had gone. " * 6  # computed once
    items = [{"id": number, "text": f"{opening}Order {number} was fine."} for number in range(ROWS)]
    job = f"/v1/jobs/{CLIENT.post('/v1/jobs', json={'question': 'Is it liked?', 'items': items}).json()['id']}"
    for rows, what, blow in (
        (50, "a replica", lambda: replicas(head)[0].kill()),
        (300, "the worker node", lambda: kill(worker)),
        (550, "the gateway", gateway.kill),
    ):
        until(lambda rows=rows: CLIENT.get(job).json()["done"] >= rows)
        state = CLIENT.get(job).json()
        assert state["status"] == "running"
        print(f"Killing {what} at row {state['done']}", flush=True)
        blow()
    gateway.wait()
    serve("--fleet", fleet, "--address", "127.0.0.2:6379")
    streamed, results = (
        [json.loads(line) for line in CLIENT.get(f"{job}/{part}").text.splitlines()] for part in ("stream", "results")
    )
    assert [row["id"] for row in results] == list(range(ROWS))
    assert sorted(streamed, key=lambda row: row["id"]) == results
    assert all(row["status"] == "decided" and len(row["votes"]) == 1 for row in results)
    print(f"{len(results)} rows, {CLIENT.get(job).json()['summary']['resumed']} votes resumed")


if __name__ == "__main__":
    try:
        globals()[sys.argv[1]](sys.argv[2])
    finally:
        for started in STARTED:
            kill(started)
