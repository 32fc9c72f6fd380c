"""Each limit on a request is refused by a gateway that is held to little memory and processor time."""

import json
from functools import reduce
from pathlib import Path

from tests.faults.test_gateway import JOB, QUESTION, ended, gateway

MEMORY = 800 << 20  # the stacks of its threads count too
SAID = {"role": "user", "content": "Well?"}
READ, WRITE = {"messages": [SAID], "options": ["a"]}, {"messages": [SAID]}
ROW = {"id": 1, "gold": "yes", "votes": {"a": "yes"}}
USUAL = {
    "votes": JOB, "jobs": JOB, "deliberations": QUESTION, "reads": {"model": "small", "reads": [READ]},
    "writes": {"model": "small", "writes": [WRITE]}, "chat/completions": {"model": "small", "messages": [SAID]},
    "gate": {"claim": "It works.", "council": "play"}, "calibrations": {"votes": [ROW]}, "recounts": {"votes": [ROW]},
    "calibrations/report": {},
}  # fmt: skip
DEEP = reduce(lambda inner, _: {"items": inner}, range(99), {})
FORMAT = {"type": "json_schema", "json_schema": {"schema": DEEP}}
FAULTS = [0] * 1_500_000  # each would be reported at a cost of hundreds of bytes


def names(count):
    return [f"c{number}" for number in range(count)]


def questions(count):
    saved = json.loads((Path(__file__).parents[1] / "formats/samples/calibration.json").read_text())
    return saved | {"binding": None, "lessons": [saved["lessons"][0] | {"question": name} for name in names(count)]}


def past():
    fields = dict.fromkeys(names(500_000), 0)
    return [
        ("votes", {"items": ["a"] * 1001}, "1,000 items"),
        ("votes", {"items": ["a"] * 1000, "question": names(100)}, "100,000 reads"),
        ("votes", {"items": ["a"] * 1000, "instructions": "x" * 1_000_000}, "67,108,864 characters"),
        ("votes", {"options": names(201)}, "200 items"),
        ("votes", {"seats": ["fake:a"] * 101}, "100 seats"),
        ("votes", {"lenses": names(21)}, "20 items"),
        ("votes", {"instructions": "x" * (33 << 20)}, "33,554,432 bytes"),
        ("votes", {"items": FAULTS}, "items.0"),
        ("votes", fields, "100 fields"),
        ("jobs", {"items": ["a"] * 200_001}, "200,000 items"),
        ("jobs", {"items": ["x" * 1_000_000], "question": names(100)}, "67,108,864 characters"),
        ("deliberations", {"context": FAULTS}, "context"),
        ("deliberations", {"context": fields}, "context"),
        ("reads", {"reads": [READ] * 257}, "256 items"),
        ("reads", {"reads": [READ | {"messages": [SAID] * 1001}]}, "1000 items"),
        ("reads", {"reads": [READ | {"options": names(601)}]}, "600 items"),
        ("reads", {"reads": [READ | {"options": ["x" * 301]}]}, "300 characters"),
        ("reads", {"texts": [[0, "x" * 1_000_000], *[[1_000_000, ""]] * 100_000]}, "67,108,864 characters"),
        ("reads", {"texts": FAULTS}, "texts"),
        ("writes", {"writes": [WRITE] * 65}, "64 items"),
        ("writes", {"writes": [{"messages": [SAID] * 1001}]}, "1000 items"),
        ("writes", {"writes": [WRITE | {"schema": DEEP}]}, "32 levels"),
        ("writes", {"writes": [WRITE | {"sampling": {"max_tokens": 2**20 + 1}}]}, "1048576"),
        ("chat/completions", {"messages": [SAID] * 1001}, "1000 items"),
        ("chat/completions", {"messages": [SAID | {"content": FAULTS}]}, "content"),
        ("chat/completions", {"stop": names(5)}, "stop"),
        ("chat/completions", {"logprobs": True, "top_logprobs": 21}, "20"),
        ("chat/completions", {"response_format": FORMAT}, "32 levels"),
        ("gate", {"state": "x" * 200_001}, "200,000"),
        ("gate", {"max_jurors": 51}, "50"),
        ("gate", {"timeout": 601}, "600"),
        ("gate", {"calibration": questions(1) | {"lessons": FAULTS}}, "lessons.0"),
        ("calibrations", {"labels": 5001}, "5000"),
        ("calibrations", {"votes": FAULTS}, "votes.0"),
        ("calibrations", {"votes": [ROW | {"votes": dict.fromkeys(names(1001), "yes")}]}, "1,000"),
        ("calibrations/report", {"calibration": questions(11)}, "10 questions"),
        ("recounts", {"votes": [ROW | {"votes": dict.fromkeys(names(1001), "yes")}]}, "1,000"),
    ]  # fmt: skip


def test_the_gateway_refuses():
    with gateway(memory=MEMORY) as (_, client):
        for route, changes, words in past():
            response = client.post(f"/v1/{route}", json=USUAL[route] | changes)
            assert response.status_code in (413, 422), (route, words, response.text[:300])
            assert words in response.json()["error"]["message"], (route, response.text[:300])
        id = client.post("/v1/jobs", json=JOB | {"items": names(400), "instructions": "x" * 1_000_000}).json()["id"]
        assert ended(client, id)["done"] == 400
