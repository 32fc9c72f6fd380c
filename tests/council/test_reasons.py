import json

from tests.server import probabilities, prompt_of, text
from venire import Jury
from venire.papers.reasons import Reason, reason

REVIEW = "It arrived late. The strap is good."


def reasoning(server, quote):
    def reply(body):
        if body.get("logprobs"):
            return probabilities(
                {" yes": 0.8, " no": 0.1} if "It pleases." in prompt_of(body) else {" yes": 0.4, " no": 0.4}
            )
        return text(json.dumps({"quote": quote, "reason": "It pleases."}))

    server.reply = reply
    return Jury("Is it liked?", seats=[server.seat], reason=True)


def test_the_vote_is_read_after_the_reason(server):
    (verdict,) = reasoning(server, "the strap is good").vote([REVIEW])
    assert verdict.verdict == "yes"
    assert verdict.reasons == {"compat:judge": [{"quote": "the strap is good", "reason": "It pleases."}]}
    quote = server.requests[0]["response_format"]["json_schema"]["schema"]["properties"]["quote"]
    assert quote == {"enum": ["It arrived late.", "The strap is good."]}


def test_a_false_quote_is_no_vote(server):
    (verdict,) = reasoning(server, "The strap is superb.").vote([REVIEW])
    assert (verdict.verdict, verdict.absences["compat:judge"]["kind"]) == (None, "red_flag")
    assert len(server.requests) == 1


def test_reasons_resume_and_belong_to_their_own_job(tmp_path):
    source, output = tmp_path / "rows.jsonl", tmp_path / "out.jsonl"
    source.write_text(json.dumps({"a": REVIEW, "b": "Fine."}))
    Jury("Better?", pairwise="a,b", seats=["fake:x"]).vote_file(source, output)
    jury = Jury("Better?", pairwise="a,b", seats=["fake:x"], reason=True)
    first, row = jury.vote_file(source, output), output.read_text()
    second = jury.vote_file(source, output)
    assert (first.writes, second.writes, second.resumed, output.read_text()) == (2, 0, 1, row)
    assert [one["options"] for one in json.loads(row)["reasons"]["fake:x"]] == [["a", "b"], ["b", "a"]]


def test_a_text_too_long_to_list_is_not_cut_into_passages():
    assert reason(["x" * 10**7]) is Reason
