"""The statistics: what is learned, and what is certified."""

import json

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.stats import binom

from venire import Calibration, InputError, calibrate
from venire.calibration import report
from venire.calibration.certifying import Bound, Ladder, p_value
from venire.calibration.thresholds import Trial
from venire.jury.recount import Recount
from venire_benchmarks.calibration import halves, simulations


def rows(count, seed=0, skills=(("good", 2.0), ("fair", 0.7), ("noise", 0.0)), options=("yes", "no"), **extra):
    chance, made = np.random.default_rng(seed), []
    for id in range(count):
        truth = np.arange(len(options)) == chance.integers(len(options))
        odds = {seat: np.exp(1.5 * skill * truth + chance.normal(size=len(options))) for seat, skill in skills}
        votes = {seat: dict(zip(options, (one / one.sum()).tolist(), strict=True)) for seat, one in odds.items()}
        made.append({"id": id, "gold": options[truth.argmax()], "votes": votes, **extra})
    return made


def counted(votes, calibration):
    return list(Recount(votes, calibration).verdicts())


def accuracy(verdicts):
    return np.mean([one.verdict == one.gold for one in verdicts if one.status == "decided"])


def certificate(votes, **settings):
    return calibrate(votes, **settings).lessons[0].cascade.certificate


@pytest.mark.parametrize("options", [("yes", "no"), tuple("abcdefghijkl")])
def test_it_trusts_the_good_seat_asks_it_first_and_names_the_useless_one(options):
    calibration, fresh = calibrate(rows(300, options=options)), rows(600, 1, options=options)
    (lesson,) = calibration.lessons
    assert lesson.cascade.waves[0] == ["good"]
    assert {seat.name: seat.earns_place for seat in lesson.findings.seats}["noise"] is False
    assert lesson.findings.cost.votes < 2
    assert {one.status for one in counted(fresh, calibration)} == {"decided"}
    assert accuracy(counted(fresh, calibration)) > accuracy(counted(fresh, None)) + 0.02


def test_a_cheap_seat_goes_before_a_better_and_dearer_one():
    made = {
        "questions": ["Q"], "prompts": [""], "form": {"kind": "yes_no", "options": ["yes", "no"]},
        "seats": [{"name": name, "id": f"x:{name}"} for name in ("good", "fair", "noise")],
        "costs": {"good": {"seconds": 10}, "fair": {"seconds": 0.1}, "noise": {"seconds": 10}},
    }  # fmt: skip
    assert calibrate(rows(200), manifest=made).lessons[0].cascade.waves == [["fair"], ["good"], ["noise"]]
    made["seats"][1]["escalation_only"] = True
    assert calibrate(rows(200), manifest=made).lessons[0].cascade.waves[-1] == ["fair"]


def test_copies_of_one_seat_are_one_effective_vote():
    copies = [{**row, "votes": dict.fromkeys("abcd", row["votes"]["fair"])} for row in rows(200)]
    apart = rows(400, skills=[(seat, 0.7) for seat in "abcd"])
    assert calibrate(copies).lessons[0].findings.effective_votes == pytest.approx(1)
    assert calibrate(apart).lessons[0].findings.effective_votes > 3.3


def test_the_certifying_labels_have_no_part_in_the_weights_or_the_order():
    from venire.calibration.calibrator import Calibrator
    from venire.jury.stored import StoredVotes

    votes = rows(300)
    (sample,) = Calibrator(StoredVotes.open(votes), 0.9, None, 5000, None)._samples()
    held = {row.id for row, kept in zip(sample.rows, sample.certifying, strict=True) if kept}
    changed = [{**row, "gold": "yes"} if row["id"] in held else row for row in votes]
    before, after = (calibrate(given, risk=0.9).lessons[0].cascade for given in (votes, changed))
    assert len(held) == 200
    assert before.steps == after.steps != []
    assert after.certificate.wrong > before.certificate.wrong + 50


def test_the_test_is_the_exact_binomial_one_and_discounts_rows_that_err_together():
    wrong = np.arange(100) < 4
    assert p_value(wrong, np.arange(100), 0.1) == pytest.approx(binom.cdf(4, 100, 0.1))
    assert p_value(wrong, np.arange(100) // 4, 0.1) > 0.2
    assert p_value(np.zeros(100, bool), np.arange(100) // 10, 0.1) == pytest.approx(0.9**10)
    assert [Bound(risk, 0.05, None).fewest_rows for risk in (0.1, 0.05, 0.01)] == [29, 59, 299]


def test_a_risk_just_past_the_bound_is_certified_in_under_5_percent_of_1000_tries():
    """Confidence says nothing here, so every threshold has that risk, and each is another chance to be lucky."""
    chance, passes = np.random.default_rng(0), 0
    for _ in range(1000):
        sure = chance.uniform(0.5, 1, (1, 300))
        trial = Trial(
            shares := np.stack([sure, 1 - sure], -1), shares, sure > 0, np.arange(300) < 100, np.ones(1), seats=1
        )
        gold = (chance.random(300) < 0.101).astype(int)
        passes += bool(Ladder(trial, gold, np.arange(300), Bound(0.1, 0.05, np.ones(2, bool))).last_passed())
    assert 5 < passes <= 50


def test_simulated_correlated_juries_keep_their_bound():
    result = simulations(12, 0.15, None)
    assert result["past_risk"] <= 0.1
    assert result["certified"] > 0.4


def test_recorded_judges(data):
    assert halves(data / "votes_llmbar.jsonl", 3, None, None, None)["accuracy"] > 0.87
    assert halves(data / "votes_preferences.jsonl", 3, None, None, None)["accuracy"] > 0.73


def test_a_bound_on_one_option_holds_back_only_that_option():
    weak = [("one", 0.8), ("two", 0.8)]
    verdicts = counted(rows(3000, 1, weak), calibrate(rows(1500, skills=weak), risk=0.05, option="Yes"))
    assert accuracy([one for one in verdicts if one.verdict == "yes"]) >= 0.95
    assert accuracy([one for one in verdicts if one.verdict == "no"]) < 0.95
    assert {max(one.probabilities, key=one.probabilities.get) for one in verdicts if one.verdict is None} == {"yes"}


@pytest.mark.parametrize("count", [3, 40])
def test_too_few_labels_certify_nothing_and_say_how_many_would(count):
    calibration = calibrate(rows(count), risk=0.05)
    needed = calibration.lessons[0].cascade.certificate.labels_needed
    assert calibration.certified is False
    assert 88 <= needed < 1000
    assert f"{needed} labels" in report.render(calibration)
    assert {one.status for one in counted(rows(20), calibration)} == {"abstained"}


@pytest.mark.parametrize("count", [600, 1500])
def test_hard_votes_are_certified(count):
    votes = rows(count, skills=[("good", 1.5), ("fair", 0.8), ("weak", 0.6)])
    hard = [{**row, "votes": {seat: max(vote, key=vote.get) for seat, vote in row["votes"].items()}} for row in votes]
    assert certificate(hard, risk=0.1).decided > count / 2


def test_coin_flips_do_not_earn_a_place():
    found = calibrate(rows(140, skills=[(f"coin {n}", 0) for n in range(40)])).lessons[0].findings
    assert sum(seat.earns_place for seat in found.seats) <= 1


@pytest.mark.parametrize("kind", ["local_only", "too_long"])
def test_a_rare_absence_of_the_seat_that_earns_the_bound_is_not_covered(kind):
    def without(row):
        return {**row, "votes": {**row["votes"], "good": None}, "absences": {"good": {"kind": kind, "detail": ""}}}

    calibration = calibrate([without(row) if row["id"] % 30 == 0 else row for row in rows(600)], risk=0.1)
    assert calibration.certified
    assert {one.verdict for one in counted(list(map(without, rows(50, 1))), calibration)} == {None}


def test_one_large_group_certifies_nothing():
    votes = [{**row, "id": max(row["id"], 60)} for row in rows(400)]
    assert "61 of the labelled rows share" in certificate(votes, risk=0.1).obstacle


def test_a_hopeless_jury_is_not_told_to_label_more():
    found = certificate(rows(600, skills=[("noise", 0)]), risk=0.1)
    assert (found.labels_needed, "better models" in found.obstacle) == (None, True)


def test_labels_on_the_easy_rows_alone_certify_nothing():
    votes = rows(1200)
    easy = [{**row, "gold": row["gold"] if max(row["votes"]["good"].values()) > 0.97 else None} for row in votes]
    assert "no random sample" in certificate(easy, risk=0.1).obstacle
    some = [{**row, "gold": row["gold"] if row["id"] % 4 == 0 else None} for row in votes]
    assert "did not draw at random" in certificate(some, risk=0.1).sentence()


def test_gold_that_names_no_answer_counts_against_the_certificate():
    votes = [{**row, "gold": "unclear"} if row["id"] % 4 == 0 else row for row in rows(400)]
    assert not certificate(votes, risk=0.1).holds


def test_a_file_pasted_ten_times_proves_no_more():
    assert not certificate(rows(30, skills=[("good", 5)]) * 10, risk=0.05).holds
    assert "only 1 different ids" in certificate(rows(90, id="x"), risk=0.5).obstacle
    assert certificate(rows(300, skills=[("good", 5)]), risk=0.05).holds


def test_questions_on_one_item_are_certified_apart_and_share_the_doubt():
    calibration = calibrate(
        rows(200, question="A?") + rows(200, 1, [("good", 0), ("fair", 3), ("noise", 0)], question="B?"), risk=0.1
    )
    cascades = [lesson.cascade for lesson in calibration.lessons]
    assert [(one.waves[0], one.certificate.confidence, one.certificate.rows) for one in cascades] == [
        (["good"], 0.975, 133),
        (["fair"], 0.975, 133),
    ]


def test_absences():
    row = rows(1, 5)[0]
    down = {**row, "votes": {**row["votes"], "good": None}, "absences": {"good": {"kind": "outage", "detail": "503"}}}
    nobody = {**row, "votes": dict.fromkeys(row["votes"])}
    stopped = {**row, "votes": {"fair": row["votes"]["fair"]}}
    plain, certified = counted([down, nobody, stopped], calibrate(rows(300))), calibrate(rows(300), risk=0.2)
    assert [one.status for one in plain] == ["decided", "failed", "abstained"]
    assert [one.verdict for one in counted([down, nobody], certified)] == [None] * 2
    with pytest.raises(InputError, match="does not hold on the others alone"):
        Recount([row, stopped], certified).lines()
    assert "needs a vote of good" in plain[2].reason


def test_a_certificate_does_not_cover_a_later_seats_outage():
    weak = [("one", 0.8), ("two", 0.6)]
    calibration = calibrate(rows(900, skills=weak), risk=0.1)
    votes = {"one": {"yes": 0.6, "no": 0.4}, "two": None}
    (verdict,) = counted([{"votes": votes, "absences": {"two": {"kind": "timeout", "detail": "late"}}}], calibration)
    assert verdict.reason == "the certificate does not cover this absence (two: late)"


@pytest.mark.parametrize(
    ("votes", "settings", "words"),
    [
        (rows(10), {}, "at least 20 labels"),
        ([{**row, "gold": "no"} for row in rows(30)], {}, "Every label is 'no'"),
        ([{**row, "gold": None} for row in rows(30)], {}, "no labels"),
        ([*rows(30), {"gold": "no", "votes": {"good": "no"}}], {}, "--all-seats"),
        ([*rows(30), {"votes": {"good": {"yes": 3}}}], {}, "row 31 has a probability"),
        ([{**row, "verdict": ["yes", "no"]} for row in rows(30)], {}, "A ranking cannot"),
        ([{"text": "a"}], {}, "no column 'votes'"),
        (rows(30), {"risk": 5}, "such as 0.05"),
        (rows(30), {"risk": float("nan")}, "such as 0.05"),
        (rows(30), {"option": "yes"}, "needs a risk"),
        (rows(30), {"risk": 0.1, "option": "yess"}, "did you mean 'yes'"),
    ],
)
def test_refusals(votes, settings, words):
    with pytest.raises(InputError, match=words):
        calibrate(votes, **settings)


def test_a_damaged_or_newer_calibration_is_refused():
    stored = calibrate(rows(40)).model_dump()
    with pytest.raises(InputError, match="format version"):
        Calibration.load({**stored, "version": 2})
    stored["lessons"][0]["cascade"]["steps"][0]["bias"] = [0]
    with pytest.raises(InputError, match="damaged"):
        Calibration.load(stored)


def test_the_report_keeps_names_as_text():
    page = report.render(calibrate(rows(60, skills=[("<script>$\\x$", 2)], question="<b>\u202e"), risk=0.3))
    assert page.count("<img") == 3
    assert not any(raw in page for raw in ("<script>", "<b>", "\u202e"))


def test_a_long_list_of_bad_entries_makes_one_error():
    with pytest.raises(ValidationError) as caught:
        Calibration.model_validate({"binding": None, "lessons": [0] * 1000, "notes": [0] * 1000})
    assert caught.value.error_count() == 2


def test_a_calibration_whose_keys_were_sorted_judges_alike():
    calibration = calibrate(rows(300))
    resaved = json.loads(json.dumps(calibration.model_dump(), sort_keys=True))
    assert list(resaved["lessons"][0]["cascade"]["steps"][-1]["weights"]) != list(
        calibration.lessons[0].cascade.steps[-1].weights
    )
    assert counted(rows(50, 1), resaved) == counted(rows(50, 1), calibration)
