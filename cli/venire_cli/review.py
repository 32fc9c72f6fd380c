"""`venire review`."""

import typer

app = typer.Typer()
