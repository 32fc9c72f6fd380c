"""Each parser gives a sound result or its own kind of error, whatever it is fed."""

import csv
import json
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator as Validator

from tests.council.contest import DISPUTE, proposal
from tests.council.debate import sheet
from tests.council.planted import commit
from tests.council.test_files import ROWS, save
from tests.faults.damage import ODD, altered, chances, flipped, scratched
from venire import CouncilConfig, InputError, Jury, SetupError, config
from venire.ledger.review import Defect
from venire.papers import contest, quorum, review, verdicts
from venire.reviewing import findings
from venire.reviewing.snapshot import Excerpt, Line, take
from venire.seats.fake import _value
from venire.tables.reading import open_table
from venire_clusters import profiles
from venire_clusters.fleet import Fleet
from venire_serving import schema

CELLS = ["007", "a, b", "a; b", 'say "no"', "two\nlines", "é", "東京", "=1+1", "'", "\\", "a|b", "a\tb", "1,5"]
COUNCIL = {
    "name": "c",
    "members": [{"id": "fake:a", "weight": 2, "script": [{"when": "x", "vote": "yes"}]}, "compat:m@http://127.0.0.1:1"],
    "chairman": "fake:a",
    "stages": [{"kind": "answer", "policy": {"quorum": 1}}],
    "lens_dir": "~/lenses",
    "budget": {"max_usd": 1},
    "egress": {"allow": ["api.example"], "on_prem": ["192.0.2.0/24"]},
}
SCHEMA = {
    "$defs": {"n": {"type": "integer", "minimum": 0, "maximum": 9, "multipleOf": 3}},
    "properties": {
        "a": {"oneOf": [{"$ref": "#/$defs/n"}, {"type": "string", "minLength": 1, "maxLength": 9}]},
        "b": {"items": {"enum": [1, "x", None]}, "uniqueItems": True, "minItems": 1},
        "c": {"allOf": [{"prefixItems": [{"const": 1}, {"type": ["number", "null"]}], "items": False}]},
    },
    "required": ["a", "b"],
    "additionalProperties": False,
}
MEMBERS = ["Member 1", "Member 2", "Member 3"]
SPAN = {"quote": "total = 10", "first_line": 1, "last_line": 1}
PAPERS = [
    (quorum.Sheet, sheet(1)),
    (quorum.revision(2), sheet(1, changed_position=False)),
    (quorum.critique({"A": ["one"]}), {"A": [{"claim_n": 1, "argument": "No."}]}),
    (verdicts.grading(["Student 1"]), {"final_answer": "A.", "confidence_note": "B.", "minority_report": []}),
    (contest.Proposal, proposal(1)),
    (contest.disputes(MEMBERS), {"disputes": [DISPUTE]}),
    (review.inspection([(1, "total = 10")]), {"findings": [{"span": SPAN, "problem": "Bad.", "severity": "low"}]}),
]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".json", ".xlsx", ".parquet"])
def test_a_damaged_table(tmp_path, suffix):
    whole = save(path := tmp_path / f"a{suffix}", ROWS * 3, above=[["A title"], []]).read_bytes()
    jury, opened = Jury("Q", seats=["fake:a"]), 0
    for chance in chances(60):
        path.write_bytes((flipped if suffix in (".xlsx", ".parquet") else scratched)(chance, whole))
        with suppress(InputError):
            assert all(item.problem or any(item.evidence) for item in jury.sitting(path).items())
            opened += 1
    assert opened


def test_a_sheet_gives_its_cells_as_they_were_saved(tmp_path):
    for chance in chances(100):
        names = ["id", *chance.sample(["text", "price, net", "née", "a b"], chance.randint(1, 3))]
        rows = [{name: chance.choice(CELLS) for name in names} for _ in range(chance.randint(1, 5))]
        how = {"delimiter": chance.choice(",;\t"), "quoting": chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])}
        above = chance.choice([[], [["Sales"], []], [["Sales of March"], ["By shop"], []]])
        path = save(tmp_path / "a.csv", rows, chance.choice(["utf-8", "utf-8-sig", "utf-16"]), above, **how)
        assert [row.cells for row in open_table(path).rows()] == rows


def test_a_damaged_configuration(tmp_path):
    fleet = yaml.safe_load(Path(profiles.__file__).with_name("consumer-12gb.yaml").read_text())
    odd = [*ODD, "~nobody-at-all/x", "http://[", "fake:", "10.0.0.0/99"]
    for given, use, count in ((COUNCIL, seated, 150), (fleet, lambda path: config.load(Fleet, path).completed(), 30)):
        (path := tmp_path / "a.yaml").write_text(yaml.safe_dump(given))
        assert use(path)
        whole = path.read_bytes()
        for chance in chances(count):
            for content in (scratched(chance, whole), yaml.safe_dump(altered(chance, given, odd)).encode()):
                path.write_bytes(content)
                with suppress(SetupError):
                    assert use(path)


def seated(path):
    return Jury("Q", config=CouncilConfig.load(path))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("budget: {max_usd: 1}\nname: a\nbudget: {}", "line 3 gives 'budget' again"),
        ("name: 2020-13-45", "not valid YAML: month"),
        ("name: !!bool maybe", "not valid YAML"),
    ],
)
def test_yaml_that_the_library_lets_pass_or_trips_on(tmp_path, content, words):
    (path := tmp_path / "a.yaml").write_text(content)
    with pytest.raises(SetupError, match=words):
        CouncilConfig.load(path)


def test_a_reduced_schema_admits_nothing_that_the_given_one_refuses():
    reduced = 0
    for chance in chances(150):
        given = altered(chance, SCHEMA)
        with suppress(schema.SchemaError):
            narrow = schema.reduce(given)
            values = [
                value for _ in range(3) for value in (_value(narrow, chance), altered(chance, {"a": 3, "b": [1]}))
            ]
            assert all(Validator(given).is_valid(value) for value in values if not schema.violation(narrow, value))
            reduced += 1
    assert reduced > 20


def test_a_branch_with_no_type_overlaps_the_others_and_a_count_may_have_a_point():
    with pytest.raises(schema.SchemaError, match="oneOf"):
        schema.reduce({"oneOf": [{"minimum": 0}, {"type": "string"}]})
    assert repr(schema.reduce({"maxLength": 9.0})["maxLength"]) == "9"


@pytest.mark.parametrize(("paper", "reply"), PAPERS, ids=[paper.__name__ for paper, _ in PAPERS])
def test_a_damaged_paper(paper, reply):
    assert paper.parse(json.dumps(reply))
    for chance in chances(100):
        scratch = scratched(chance, json.dumps(reply).encode()).decode(errors="replace")
        for text in (scratch, json.dumps(altered(chance, reply))):
            try:
                parsed = paper.parse(text)
            except ValueError:
                continue
            assert parsed.model_dump_json()  # as the ledger must


def test_a_diff_holds_the_commits_own_lines_and_accounts_for_every_change(tmp_path):
    texts = ["a = 1", "b = 2", "", "--- a/x", "+++ b/x", "@@ -1 +1 @@", "-", "+", "\\ No newline", "é\x0c", "c\r"]
    files = [{}, {}]
    for number, chance in enumerate(chances(15)):
        old = chance.choices(texts, k=chance.randint(1, 40))
        new = [text for one in old for text in chance.choice([[one]] * 5 + [[], [one, chance.choice(texts)]])]
        files[0][f"{number}.py"] = "\n".join([f"# {number}", *old, "end"]) + chance.choice(["", "\n"])
        files[1][f"{number}.py"] = "\n".join([f"# {number}", *new, "changed"]) + chance.choice(["", "\n"])
    for version in files:
        commit(tmp_path / "repo", version)
    found = take(tmp_path / "repo", base="HEAD~1").files
    assert found.keys() == files[1].keys()
    for name, excerpt in found.items():
        old, new = (version[name].replace("\r\n", "\n").removesuffix("\n").split("\n") for version in files)
        assert all(new[number - 1] == text for number, text in excerpt.numbered.items())
        added, undone = {line.number for line in excerpt.lines if line.mark == "+"}, []
        for number, text in enumerate([*new, None], 1):
            undone += [line.text for line in excerpt.lines if (line.number, line.mark) == (number, "-")]
            undone += [] if number in added or text is None else [text]
        assert undone == old


def test_a_quote_that_passes_is_at_its_lines():
    texts, passed = ["total = 10", "", "  return a.b(total) * [1]", "3 | x = y", "\tné = '\\d'", "}"], 0
    for chance in chances(400):
        lines = dict(enumerate(chance.choices(texts, k=6), 1))
        first, last = sorted(chance.choices(range(1, 8), k=2))
        quote = "\n".join(lines.get(number, "") for number in range(first, last + 1))
        quote = chance.choice([quote, scratched(chance, quote.encode()).decode(errors="replace")])
        defect = Defect(path="a", first_line=first, last_line=last, quote=quote, problem="Bad.", severity="low")
        found = findings.checked(defect, Excerpt("a", [Line(*line) for line in lines.items()]))
        if not isinstance(found, str):
            assert first <= found.first_line <= found.last_line <= last
            assert found.quote == "\n".join(lines[n] for n in range(found.first_line, found.last_line + 1))
            passed += 1
    assert passed > 100
