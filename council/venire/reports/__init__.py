"""Reports of a deliberation. They are made from the record alone."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from venire import home
from venire.errors import InputError
from venire.ledger.deliberation import Deliberation
from venire.reports import phrases
from venire.reports.contest import ContestPhrases
from venire.reports.debate import DebatePhrases
from venire.reports.decision import DecisionPhrases
from venire.reports.review import ReviewPhrases
from venire.tables.writing import replacing

if TYPE_CHECKING:
    from jinja2 import Template

TEMPLATES = {".html": "page.html.jinja", ".md": "page.md.jinja"}
PHRASES: dict[str, type[phrases.Phrases]] = {
    "quorum": DebatePhrases,
    "review": ReviewPhrases,
    "gate": DecisionPhrases,
    **dict.fromkeys(("deliberate", "decide", "roundtable"), ContestPhrases),
}


def words(run: Deliberation) -> phrases.Phrases:
    return PHRASES.get(run.protocol, phrases.Phrases)(run)


def render(run: Deliberation, suffix: str) -> str:
    return _template(suffix).render(run=run, say=words(run))


def write(run: Deliberation, path: Path | str | None = None) -> Path:
    """Writes the page, by default under VENIRE_HOME, with its Markdown beside it. Returns the path as given."""
    page = Path(path) if path else home.folder("reports") / f"{run.id}.html"
    check_destination(page)
    for suffix in TEMPLATES:
        with replacing(page if page.suffix.lower() == suffix else page.with_suffix(suffix)) as file:
            file.write(render(run, suffix).encode())
    return page


def check_destination(page: Path) -> None:
    """The file beside the one that was named is not the user's choice, so it replaces only an earlier report."""
    if page.suffix.lower() not in TEMPLATES:
        raise InputError(f"The report {page} must end in .html or .md.")
    if not page.parent.is_dir():
        raise InputError(f"The report {page} cannot be written: its folder does not exist.")
    for beside in (page.with_suffix(suffix) for suffix in TEMPLATES if suffix != page.suffix.lower()):
        if beside.is_file() and phrases.SIGNATURE.encode() not in beside.read_bytes():
            raise InputError(f"{beside} would be replaced along with {page}, and is no report; choose another name.")


def summary(run: Deliberation, report: Path | None = None) -> dict[str, Any]:
    """What `--json` prints."""
    bill = run.bill
    return {
        **run.model_dump(
            include={"id", "protocol", "question", "answer", "confidence_note", "dissent", "failed_reason"}
        ),
        "labels": words(run).labels(),
        "objections": 0,
        **run.counts(),
        "minority_items": len(run.dissent),
        "absences": len(run.absences),
        **bill.model_dump(include={"calls", "invalid_calls", "tokens_in", "tokens_out"}),
        "cost": round(bill.cost, 8),
        "health": run.health(),
        "fake": run.fake,
        **run.model_dump(include={"endpoints", "budget", "rerun_of", "rerun_differs", "convening"}),
        **run.model_dump(include={"unpriced_seats", "seconds", "complete", "chained", "ledger"}),
        **({"report": str(report)} if report else {}),
    }


@cache
def _template(suffix: str) -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader("venire", "reports"), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True,
        keep_trailing_newline=True, autoescape=suffix == ".html",
        finalize=phrases.visible if suffix == ".html" else phrases.markdown,
    ).get_template(TEMPLATES[suffix])  # fmt: skip
