"""`venire recount`."""

import typer

app = typer.Typer()
