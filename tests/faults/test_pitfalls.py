"""Faults of similar tools that no other test rules out."""

import asyncio
from pathlib import Path
from types import SimpleNamespace

import venire
from tests.council.test_quorum import ask
from tests.server import prompt_of
from venire import Council, CouncilConfig, reports, storage
from venire_clusters import host


def test_engines_that_share_a_gpu_start_one_at_a_time(home, monkeypatch):
    class Starting(host.Host):
        async def _start_tree(self, *_):
            events.append("starts")
            with (home / "locks" / "start.lock").open() as lock:
                assert not storage.locked(lock)
            return "float32", 1

        async def check_health(self):
            await asyncio.sleep(0)
            events.append("is up")

    async def both():
        await asyncio.gather(*(Starting().start(placed, on_gpu=True) for _ in range(2)))

    events = []
    monkeypatch.setattr(host.hub, "locate", lambda model: SimpleNamespace(revision="1", parameters=lambda: 1))
    placed = SimpleNamespace(hosted=SimpleNamespace(model="m", engine="tree", most_replicas=1))
    asyncio.run(both())
    assert events == ["starts", "is up"] * 2


def test_a_replay_asks_no_seat_and_so_cannot_answer_otherwise(debate):
    live = ask(debate)
    debate.server.requests.clear()
    debate.server.reply = lambda body: (500, {})
    replayed = venire.replay(live.id)
    assert reports.render(replayed, ".html") == reports.render(live, ".html")
    assert (replayed.answer, debate.server.requests) == ("Road 1.", [])


def test_a_deliberation_in_another_script_needs_no_repair_and_keeps_its_characters(debate):
    question, answer = "هل نغلق الخدمة؟ 廃止すべきですか。", "はい。नहीं 👩‍⚖️"
    debate.replies[debate.server.models[-1], 4] = {
        "final_answer": answer,
        "confidence_note": "確実。",
        "minority_report": [],
    }
    run = Council(config=CouncilConfig(**debate.config)).ask(question)
    assert all(question in prompt_of(body) for round in (1, 2, 3, 4) for body in debate.requests(round))
    assert (venire.replay(Path(run.ledger)).answer, run.bill.invalid_calls) == (answer, 0)
