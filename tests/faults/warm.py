"""What every command would otherwise load and compile anew. The process that they are forked from imports this."""

import chardet

import tests.clusters.conftest
import tests.faults.commands  # noqa: F401
import venire
import venire_cli.main
import venire_cli.progress  # noqa: F401
from venire import reports
from venire.tables.text import ENCODINGS

for name in venire.__all__:
    getattr(venire, name)
chardet.detect("thé, чай".encode(), include_encodings=ENCODINGS)
for suffix in reports.TEMPLATES:
    templates = reports._template(suffix).environment
    for name in ("debate", "contest"):
        templates.get_template(f"{name}{suffix}.jinja")
