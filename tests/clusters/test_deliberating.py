import pytest

from tests.clusters import conftest
from tests.clusters.conftest import serving
from tests.clusters.test_gateway import HELLO, OTHER, Scripted
from venire.protocols.catalogue import PROTOCOLS

PLAY = {"question": "Well?", "council": "play"}
PRICED = {"id": "fake:p", "usd_per_m_input": 1000, "usd_per_m_output": 1000}


@pytest.fixture
def client(monkeypatch):
    dear = {"name": "dear", "members": [PRICED, "fake:b"], "chairman": "fake:d", "protocol": "decide"}
    monkeypatch.setattr(conftest, "COUNCILS", [*conftest.COUNCILS, {**dear, "budget": {"max_usd": 50}}])
    with serving(Scripted()) as running:
        yield running


def test_every_protocol_is_served_and_can_be_run_again(client):
    for name in PROTOCOLS:
        run = client.post("/v1/deliberations", json={**PLAY, "protocol": name, "lenses": [None, "finance"]}).json()
        assert (run["protocol"], run["invalid_calls"], run["endpoints"][1]["seat"]) == (name, 0, "fake:b#finance")
        assert client.get(f"/v1/deliberations/{run['id']}").json() == run
        chat = client.post("/v1/chat/completions", json={"model": f"council/play/{name}", "messages": HELLO}).json()
        assert chat["venire"]["protocol"] == name
        assert all(one["substance"] in chat["choices"][0]["message"]["content"] for one in chat["venire"]["dissent"])
    path = f"/v1/deliberations/{run['id']}/rerun"
    again = client.post(path, json={"council": "play"}).json()
    assert (again["rerun_of"], again["protocol"], again["question"]) == (run["id"], "roundtable", "Well?")
    assert client.post(path, json={"council": "play"}, headers=OTHER).status_code == 404
    alone = client.post("/v1/deliberations", json={**PLAY, "if_worthwhile": True, "task_type": "extraction"}).json()
    assert (alone["protocol"], alone["calls"]) == ("single", 1)


def test_a_request_can_lower_a_budget_but_not_raise_it_and_can_name_no_file(client):
    def post(**changes):
        return client.post("/v1/deliberations", json={"question": "Well?", "council": "dear", **changes})

    assert [post(budget=usd).json()["budget"] for usd in (None, 20, 999)] == [50, 20, 50]
    assert (post(budget=0).status_code, post().json()["protocol"]) == (422, "decide")
    assert "There is no lens" in post(lenses=["README.md"]).json()["error"]["message"]
