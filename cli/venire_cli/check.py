"""`venire check`."""

import typer

app = typer.Typer()
