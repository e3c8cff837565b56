"""Options that commands share."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any

import click

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def _folder_or_default(ctx: click.Context, _parameter: click.Parameter, folder: Path | None) -> Path:
    return folder or ctx.obj or Path()


def _parse_moment(_ctx: click.Context, _parameter: click.Parameter, value: str | None) -> datetime | None:
    if value is None:
        return None
    try:
        if len(value) <= len("2026-03-01"):
            moment = datetime.combine(date.fromisoformat(value), time.max)
        else:
            moment = datetime.fromisoformat(value)
    except ValueError as error:
        raise click.BadParameter(
            "give an ISO date or time, such as 2026-03-01 or 2026-03-01T09:00Z"
        ) from error
    if moment.year < 1970:
        raise click.BadParameter("git cannot date a commit before 1970")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def format_option(*others: str, help: str) -> Callable[[Any], Any]:
    """Return a `--format` option that offers text, json and these other formats."""
    return click.option("--format", "form", type=click.Choice(["text", "json", *others]), help=help)


def chosen_format(form: str | None, as_json: bool) -> str:
    """Return the format that `--format` and `--json` ask for between them."""
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"--json is short for --format json, and cannot go with --format {form}.")
    return "json" if as_json else form or "text"


# -C may stand before the command or after it.
folder_option = click.option(
    "-C",
    "folder",
    type=FOLDER,
    metavar="PATH",
    callback=_folder_or_default,
    help="Work in the repository at PATH.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
as_of_option = click.option(
    "--as-of", callback=_parse_moment, metavar="DATE", help="Set the clock, and ignore later evidence."
)
rebuild_option = click.option(
    "--rebuild", is_flag=True, help="Search every pull request for memory ones that the ledger lacks."
)
