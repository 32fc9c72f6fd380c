import json
import time

from tests.clusters.conftest import serving

CHARGE = {"council": "play", "question": "Good?"}
ITEMS = [{"text": f"row {n}", "gold": ("yes", "no")[n % 2]} for n in range(40)]


def test_a_job_is_calibrated_and_the_calibration_serves_votes_and_recounts(host):
    with serving(host) as gateway:
        job = gateway.post("/v1/jobs", json={**CHARGE, "items": ITEMS}).json()["id"]
        while gateway.get(f"/v1/jobs/{job}").json()["status"] in ("queued", "running"):
            time.sleep(0.02)
        learned = gateway.post("/v1/calibrations", json={"job": job}).json()
        given = {"calibration": learned["calibration"]}
        assert (learned["labels"], learned["reads"] > 0) == (40, True)

        voted = gateway.post("/v1/votes", json={**CHARGE, **given, "items": ITEMS, "all_seats": True}).json()
        assert {(line["endpoint"], line["rows"]) for line in voted["egress"]} == {("this process", 40)}
        unbound = gateway.post("/v1/calibrations", json={"votes": voted["verdicts"]}).json()["calibration"]
        lines = gateway.post("/v1/recounts", json={"votes": voted["verdicts"], "calibration": unbound}).text
        assert [json.loads(line)["verdict"] for line in lines.splitlines()] == [v["verdict"] for v in voted["verdicts"]]
        assert len(gateway.post("/v1/recounts", json={"job": job, **given}).text.splitlines()) == 40
        assert "Effective votes" in gateway.post("/v1/calibrations/report", json=given).text

        refused = [
            gateway.post("/v1/jobs", json={**CHARGE, **given, "question": "Other?", "items": ITEMS}),
            gateway.post("/v1/votes", json={**CHARGE, "calibration": "cal.json", "items": ITEMS}),
            gateway.post("/v1/recounts", json={}),
            gateway.post("/v1/calibrations", json={"job": job}, headers={"Authorization": "Bearer key-two"}),
        ]
        assert [response.status_code for response in refused] == [422, 422, 422, 404]
