"""`venire purge`."""

from typing import Annotated

from typer import Argument, Option

from venire_cli import flags
from venire_cli.terminal import show, show_json


def purge(
    ids: Annotated[list[str] | None, Argument(metavar="[ID]...", help="Deliberations or jobs.")] = None,
    older_than: Annotated[float | None, Option(metavar="DAYS", min=0, help="All that is untouched this long.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List what would go, and delete nothing.")] = False,
    json: flags.Json = False,
    config: flags.UnusedConfig = None,
) -> None:
    """Delete stored records: ledgers, their reports, and jobs with their votes."""
    from venire import InputError, purging

    if not ids and older_than is None:
        raise InputError("Name the records to delete, or give --older-than DAYS; 0 takes them all.")
    purged = purging.purge(ids or (), older_than, dry=dry_run)
    if json:
        show_json({"purged": purged, "dry_run": dry_run})
        return
    for id in purged:
        show(id)
    show(f"{'Would delete' if dry_run else 'Deleted'}: {len(purged):,}")
