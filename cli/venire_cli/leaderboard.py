"""`venire leaderboard`."""

import typer

app = typer.Typer()
