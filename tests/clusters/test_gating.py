from tests.clusters.test_gateway import OTHER

CASE = {"claim": "The backup finished.", "state": {"backup": "failed"}, "action": "drop the table", "explain": False}


def test_a_real_seat_is_asked_under_three_lenses_and_only_its_caller_sees_the_record(gateway):
    decision = gateway.post("/v1/gate", json=CASE).raise_for_status().json()
    assert decision["passed"] is False and decision["evidence"] == {"state": "backup: failed"}
    assert [vote["juror"] for vote in decision["votes"]] == [f"fleet:small#{lens}" for lens in (1, 2, 3)]
    assert 0 < decision["votes"][0]["probability"] < 1
    assert "backup: failed" in gateway.get(decision["report"]).text
    assert gateway.get(decision["ledger"], headers=OTHER).status_code == 404


def test_a_request_is_held_to_the_operators_seats(gateway):
    played = gateway.post("/v1/gate", json={**CASE, "council": "play", "k": 1}).json()
    assert played["fake"] and played["passed"] == (played["outcome"] == "passed")
    for change in ({"seats": ["compat:x@http://127.0.0.1:1"]}, {"claim": " "}, {"k": 10}, {"calibration": {}}):
        assert gateway.post("/v1/gate", json=CASE | change).status_code == 422
