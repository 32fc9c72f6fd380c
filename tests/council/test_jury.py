import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import venire
from tests.council.seats import RANDOM, fake, panel
from tests.server import EVEN, probabilities, prompt_of
from venire import InputError, Jury, SetupError

FORMS = [{}, {"options": ["x", "y", "z"]}, {"score": (1, 5)}, {"pairwise": ["a", "b"]}, {"rank": ["a", "b", "c"]}]
ROWS = [{"a": f"first {number}", "b": f"second {number % 7}", "c": "third"} for number in range(60)]


def one(seats, **settings):
    return Jury("Well?", seats=seats, **settings).vote(["text"])[0]


def test_the_public_names():
    assert " ".join(venire.__all__) == (
        "Absence BudgetError Calibration Contest Convening Council CouncilConfig Debate Decision Deliberation "
        "DocketSummary EgressError Evaluation Event Gate GateBlocked InputError Jury Labelling Leaderboard Probe "
        "Progress Read Reading Review RollbackFailed Sampling Seat SeatConfig SeatFacts SetupError Summary "
        "VenireError Verdict Write Writing acalibrate aevaluate aprobe areview calibrate evaluate leaderboard probe "
        "recount replay report review"
    )


def test_a_fake_jury_loads_no_torch():
    code = "import sys, venire; venire.Jury('Q', seats=['fake:a']).vote(['x']); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_blocking_form_works_inside_a_running_loop():
    async def notebook():
        return one(panel("yes"))

    assert asyncio.run(notebook()).verdict == "yes"


def test_overlapping_calls_share_a_jury(server):
    jury = Jury("Well?", seats=[server.seat])

    async def both():
        return await asyncio.gather(jury.avote(["good"]), jury.avote(["good"] * 40))

    assert [{verdict.verdict for verdict in verdicts} for verdicts in asyncio.run(both())] == [{"yes"}, {"yes"}]


def test_a_row_stops_once_its_verdict_is_fixed():
    assert list(one(panel("yes", "yes", "no")).votes) == ["fake:0", "fake:1"]
    assert len(one(panel("yes", "yes", "no"), all_seats=True).votes) == 3
    assert one(panel("yes", "no", "no")).verdict == "no"


def test_the_cheapest_seats_are_asked_first():
    assert list(one([fake("dear", "no", cost=9), fake("mid", "no", cost=2), fake("low", "no", cost=1)]).votes) == [
        "fake:low",
        "fake:mid",
    ]


@pytest.mark.parametrize("form", FORMS)
@given(weights=st.lists(st.sampled_from([0.1, 1, 1, 2.5]), min_size=1, max_size=7), flaky=st.integers(0, 7))
def test_stopping_early_never_changes_a_verdict(form, weights, flaky):
    seats = [fake(at, *[("second 3", None)] * (at >= flaky), weight=weight) for at, weight in enumerate(weights)]
    early, full = (Jury("Q", seats=seats, all_seats=all_seats, **form).vote(ROWS) for all_seats in (False, True))
    assert [(v.status, v.verdict) for v in early] == [(v.status, v.verdict) for v in full]


def test_no_seat_outweighs_two_that_are_sure(server):
    server.reply = lambda body: probabilities({" no": 0.999, " yes": 1e-12} if "text" in prompt_of(body) else EVEN)
    assert one([*panel("yes", "yes"), server.seat], all_seats=True).verdict == "yes"


@pytest.mark.parametrize("votes", [("yes", "no", None), (None, "no", "yes"), ("no", "yes")])
def test_a_split_abstains_whatever_the_order(votes):
    verdict = one(panel(*votes))
    assert (verdict.status, verdict.verdict, verdict.reason[:3]) == ("abstained", None, "tie")
    assert all(seat in verdict.reason for seat in verdict.absences)


def test_a_lost_quorum_abstains_and_no_vote_at_all_fails():
    lost, failed = one(panel("yes", None, None)), one(panel(None, None))
    assert (lost.status, lost.verdict, lost.votes["fake:1"]) == ("abstained", None, None)
    assert lost.reason.startswith("no quorum: 1 of 3")
    assert (failed.status, failed.verdict, failed.probabilities) == ("failed", None, None)


def test_a_reply_that_is_no_option_is_an_absence_with_its_text():
    absence = one(panel("perhaps", "no", "no")).absences["fake:0"]
    assert absence["kind"] == "invalid"
    assert "perhaps" in absence["detail"]


def test_a_score_is_the_expected_value():
    assert one(panel("5", "4", "1"), score=(1, 5)).verdict == pytest.approx(10 / 3, abs=1e-4)


def test_a_seat_that_always_takes_the_first_shown_decides_nothing():
    assert Jury("Q", seats=panel("A"), pairwise=["a", "b"]).vote(ROWS[:1])[0].reason == "tie"


def test_comparisons_follow_the_content():
    seat = fake("a", ('A: "third', "A"), ('B: "third', "B"), ('A: "first', "A"), "B")
    assert Jury("Q", seats=[seat], rank=["a", "b", "c"]).vote(ROWS[:1])[0].verdict == ["c", "a", "b"]
    assert Jury("Q", seats=[seat], pairwise=["b", "a"], evidence=[]).vote(ROWS[:1])[0].verdict == "a"


def test_results_come_by_item_and_then_by_question():
    verdicts = Jury(["One?", "Two?"], seats=RANDOM).vote([{"id": name, "text": name} for name in "zam"])
    assert [(v.id, v.question) for v in verdicts] == [(name, q) for name in "zam" for q in ("One?", "Two?")]


def test_each_lens_is_a_vote_of_its_own():
    verdict = one([fake("a", ("kind", "yes"), "no")], lenses=["Be kind.", "Be harsh.", "Be strict."])
    assert {seat: vote["yes"] for seat, vote in verdict.votes.items()} == {"fake:a#1": 1, "fake:a#2": 0, "fake:a#3": 0}


def test_named_seats_take_lenses_too():
    assert list(one([fake("a", name="n")], lenses=["Be kind.", "Be harsh."]).votes) == ["fake:n#1", "fake:n#2"]


def test_threads_share_a_jury(server):
    jury = Jury("Well?", seats=[server.seat])
    with ThreadPoolExecutor(4) as threads:
        assert [verdicts[0].verdict for verdicts in threads.map(jury.vote, [["good"]] * 4)] == ["yes"] * 4


def test_a_fake_seat_cannot_be_disguised():
    verdict = one([fake("a", "yes", name="llama")])
    assert verdict.fake
    assert list(verdict.votes) == ["fake:llama"]


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"options": ["a"]}, InputError, "2 to 200 options"),
        ({"options": ["Spam", "spam"]}, InputError, "twice"),
        ({"options": ["a", "b"], "score": (1, 5)}, InputError, "one of"),
        ({"score": (5, 1)}, InputError, "5..1"),
        ({"pairwise": ["a", "b", "c"]}, InputError, "2 pairwise"),
        ({"seats": ["fake:a", "fake:a"]}, SetupError, "count twice"),
        ({"seats": ["smol"]}, SetupError, "provider:model"),
        ({"seats": ["compat:m"]}, SetupError, "needs a url"),
    ],
)
def test_bad_settings_are_named(settings, error, words):
    with pytest.raises(error, match=words):
        Jury("Q", **settings)


class Upside:
    """A provider from another package."""

    def __init__(self, config):
        self.model = config.model

    async def open(self):
        return venire.SeatFacts()

    async def read(self, reads):
        answers = {
            "short": [],
            "wild": [venire.Reading([float("nan"), 1])],
            "sound": [venire.Reading([0, 1], hard=True)],
        }
        return answers[self.model] * len(reads)

    async def close(self):
        pass


def test_a_plug_in_sits_and_its_faults_become_absences(tmp_path, monkeypatch):
    (info := tmp_path / "upside-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: upside\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[venire.providers]\nupside = {__name__}:Upside\n")
    monkeypatch.syspath_prepend(tmp_path)
    seats = [f"upside:{model}" for model in ("short", "wild", "raises", "sound")]
    with pytest.raises(venire.EgressError):
        one(seats)
    verdict = one(seats, config=venire.CouncilConfig(egress={"allow": seats}), evidence=["text"])
    assert [absence["kind"] for absence in verdict.absences.values()] == ["error", "invalid", "error"]
    assert verdict.votes["upside:sound"] == {"yes": 0, "no": 1}
