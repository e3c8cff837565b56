"""Options that commands share."""

from pathlib import Path

import click

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def _or_inherited(ctx: click.Context, _parameter: click.Parameter, folder: Path | None) -> Path:
    return folder or ctx.obj or Path()


# -C may stand before the command or after it.
folder_option = click.option(
    "-C",
    "folder",
    type=FOLDER,
    metavar="PATH",
    callback=_or_inherited,
    help="Work in the repository at PATH.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
