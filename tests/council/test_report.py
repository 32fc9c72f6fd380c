import os
import shutil

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

import venire
from tests.council.contest import DISPUTE, proposal
from tests.council.debate import CHAIR, NAMES, sheet
from tests.council.test_quorum import ask, council
from venire import reports

ALPHA, BRAVO, _ = NAMES
HOSTILE = (
    '</p><script>document.title="run"</script><img src="http://127.0.0.1:9/x"> ![a](http://127.0.0.1:9/y) '
    "**b** `c` \u202e\x1b[2J\n# Heading\n| x | " + "w" * 300
)


@pytest.fixture
def hostile(debate):
    debate.replies[ALPHA, 1] = sheet(1, position=HOSTILE, claims=[HOSTILE], nuance=HOSTILE)
    debate.replies[BRAVO, 2] = HOSTILE
    item = {"source": 1, "kind": "claim", "substance": HOSTILE}
    debate.replies[CHAIR, 4] = {"final_answer": HOSTILE, "confidence_note": HOSTILE, "minority_report": [item]}
    return ask(debate, HOSTILE)


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path and not os.environ.get("CI"):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1100), ("dark", 360)])
def test_the_page_shows_text_as_text_and_asks_for_nothing(browser, hostile, data, tmp_path, scheme, width):
    for run in (hostile, venire.replay(data / "quorum_trace.jsonl")):
        page, requests = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 800}), []
        page.on("request", lambda request, requests=requests: requests.append(request.url))
        url = reports.write(run, tmp_path / f"{run.id}.html").as_uri()
        page.goto(url)
        assert requests == [url]
        assert page.locator("script, img").count() == 0
        assert run.answer[:60] in page.inner_text("#answer")
        assert page.locator("#dissent blockquote").count() == len(run.dissent)
        assert page.locator("#map .objection").count() == len(run.objections)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
        assert (red < 128) == (scheme == "dark")
        page.locator("#map a").first.click()
        assert page.locator(".claims li:target").count() == 1
        page.close()


def test_markdown_keeps_text_as_text(hostile):
    page = MarkdownIt("commonmark").enable("table").render(reports.render(hostile, ".md"))
    assert not any(mark in page for mark in ("<script", "<img", "<a ", "<code", "<strong>b", "\u202e", "\x1b"))
    assert (page.count("<h1>"), page.count("<table>")) == (1, 1)
    assert "&lt;script&gt;document.title" in page


@pytest.mark.parametrize("protocol", ["decide", "roundtable"])
def test_a_ranking_protocols_report_keeps_text_as_text(browser, contest, tmp_path, protocol):
    contest.replies = {
        (BRAVO, "answer"): {"answer": f"Take road 2. {HOSTILE}"},
        (BRAVO, "propose"): proposal(2, option=f"Take road 2. {HOSTILE}", risks=[HOSTILE]),
        (CHAIR, "disputes"): {"disputes": [{**DISPUTE, "claim": HOSTILE, "chair_did": HOSTILE}]},
    }
    run = council(contest, rubric=["a<img src=x>|b"]).ask("Which road?", protocol=protocol)
    page = browser.new_page(viewport={"width": 360, "height": 800})
    page.goto(reports.write(run, tmp_path / "page.html").as_uri())
    assert (page.locator("script, img").count(), page.locator("#entries article").count()) == (0, 3)
    assert "<script>document.title" in page.inner_text("#dissent")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.close()
    text = MarkdownIt("commonmark").enable("table").render(reports.render(run, ".md"))
    assert (text.count("<table>"), any(mark in text for mark in ("<script", "<img", "<a ", "<code"))) == (2, False)


@pytest.mark.parametrize("suffix", [".html", ".md"])
def test_a_report_does_not_flatter(debate, suffix):
    debate.replies[BRAVO, 1] = 400
    debate.replies[CHAIR, 4] = {"final_answer": "Yes.", "confidence_note": "Sure.", "minority_report": []}
    chair = {**debate.config["chairman"], "id": f"compat:{CHAIR}"}
    run = ask(debate, chairman=chair).model_copy(update={"unpriced_seats": ["hosted:model"]})
    text = reports.render(run, suffix)
    assert all(text.index(words) < text.index("Yes.") for words in ("Reduced council: 2 of 3", "Incomplete bill"))
    assert all(words in text for words in ("No objection landed", "no proof that the students agreed", "status 400"))


def test_a_report_replaces_no_other_file_unasked(debate, tmp_path):
    run = ask(debate)
    (tmp_path / "notes.md").write_text("mine")
    with pytest.raises(venire.InputError, match="would be replaced"):
        venire.report(run, tmp_path / "notes.html")
    assert venire.report(run, tmp_path / "a.html") == venire.report(run, tmp_path / "a.html")
    assert (tmp_path / "notes.md").read_text() == "mine"
