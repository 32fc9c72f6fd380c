"""`venire label`."""

import typer

app = typer.Typer()
