import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from memorybot.check.check import check
from memorybot.cli.check_output import FORMATS
from memorybot.cli.options import chosen_format, folder_option, json_option


@contextmanager
def _hurried() -> Iterator[None]:
    """Parsed files are never garbage, and git stalls on a full pipe until the thread that reads it gets a turn."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(0.0005)
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        sys.setswitchinterval(interval)


@click.command("check")
@click.option("--base", metavar="REF", help="Report only what is new since HEAD left REF.")
@click.option("--tracked", is_flag=True, help="Pass over instruction files that git does not track yet.")
@click.option("--format", "form", type=click.Choice(list(FORMATS)), help="github writes Actions annotations.")
@json_option
@folder_option
@click.pass_context
def command(
    ctx: click.Context, base: str | None, tracked: bool, form: str | None, as_json: bool, folder: Path
) -> None:
    """It reads the work tree, and needs no model, sessions or set-up. Exits 1 if a reference is stale.
    Repeated rules and oversized files are listed too, but do not change the exit code."""
    form = chosen_format(form, as_json)
    if base == "":
        raise click.UsageError("--base is empty. GITHUB_BASE_REF is set only for a pull request.")
    with _hurried():
        report = check(folder, base, tracked)
    for line in FORMATS[form](report):
        click.echo(line)
    if report.faults.findings:
        ctx.exit(1)
