"""A review as SARIF 2.1.0, which code scanning tools read. Only verified findings are results."""

from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

import orjson

from venire import reports
from venire.errors import InputError
from venire.ledger.events import digest
from venire.ledger.review import SEVERITIES, Finding, Review
from venire.tables.writing import replacing

LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
_AS_TEXT = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})  # or links and placeholders


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".sarif", ".json") or path.is_dir() or not path.parent.is_dir():
        raise InputError(f"The SARIF file {path} must end in .sarif or .json, in a folder that exists.")


def write(review: Review, path: Path | str) -> None:
    check_destination(Path(path))
    with replacing(Path(path)) as file:
        file.write(orjson.dumps(log(review), option=orjson.OPT_INDENT_2))


def log(review: Review) -> dict[str, Any]:
    rules = [{"id": name, "shortDescription": {"text": f"A defect of {name} severity"}} for name in SEVERITIES]
    notes = [{"level": "warning", "message": _message(label)} for label in reports.words(review).labels()]
    seen = Counter[str]()
    run = {
        "tool": {"driver": {"name": "Venire", "version": version("venire"), "rules": rules}},
        "invocations": [{"executionSuccessful": review.whole, "toolExecutionNotifications": notes}],
        "results": [_result(finding, seen) for finding in review.having("verified")],
        "properties": {"deliberation": review.id, "commit": review.commit, "base": review.base},
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _result(finding: Finding, seen: Counter[str]) -> dict[str, Any]:
    """Its fingerprint is of the code, so an alert stays the same one when lines move or the wording changes."""
    code = digest(f"{finding.path}\n{' '.join(finding.quote.split())}")[:32]
    seen[code] += 1
    region = {"startLine": finding.first_line, "endLine": finding.last_line, "snippet": {"text": finding.quote}}
    file = {"uri": quote(finding.path), "uriBaseId": "%SRCROOT%"}
    return {
        "ruleId": finding.severity,
        "level": LEVELS[finding.severity],
        "message": _message(finding.problem),
        "locations": [{"physicalLocation": {"artifactLocation": file, "region": region}}],
        "partialFingerprints": {"quotedCode/v1": f"{code}:{seen[code]}"},
    }


def _message(text: str) -> dict[str, str]:
    return {"text": text.translate(_AS_TEXT)}
