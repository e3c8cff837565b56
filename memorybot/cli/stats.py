from datetime import UTC, datetime
from pathlib import Path

import click

from memorybot.cli.options import chosen_format, folder_option, json_option, rebuild_option
from memorybot.cli.stats_output import FORMATS
from memorybot.cli.terminal import warn
from memorybot.git import Repository
from memorybot.report.scorecard.build import latest_scorecard


@click.command("stats")
@click.option(
    "--format", "form", type=click.Choice(list(FORMATS)), help="The default, text, shortens the long lists."
)
@rebuild_option
@json_option
@folder_option
def command(form: str | None, rebuild: bool, as_json: bool, folder: Path) -> None:
    """The rate is accepted / (accepted + rejected + expired). An accept is pending until it is merged."""
    form = chosen_format(form, as_json)
    warnings: list[str] = []
    card = latest_scorecard(Repository(folder), datetime.now(UTC), rebuild, warnings)
    warn(warnings)
    for line in FORMATS[form](card):
        click.echo(line)
