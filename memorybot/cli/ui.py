"""`memorybot ui`: starts the viewer."""

from pathlib import Path

import click

from memorybot.cli.options import folder_option
from memorybot.cli.terminal import err, say, styled, warn
from memorybot.git import Repository
from memorybot.viewer.access import Access
from memorybot.viewer.app import DEFAULT_PORT, address, create_app, listen, serve
from memorybot.viewer.site import Site


@click.command("ui")
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    metavar="N",
    help=f"Listen on this port; 0 picks a free one. The default is {DEFAULT_PORT}, or a free one if that is busy.",
)
@folder_option
def command(port: int | None, folder: Path) -> None:
    """It listens on loopback only, needs the token in the printed address, and runs until Ctrl-C."""
    repository = Repository(folder)
    with listen(port) as listener:
        site = Site(repository)
        with err.status("Fetching what the team has shared"):
            site.fetching.run(site.patience)
        warn(site.notices)
        access = Access()
        app = create_app(site, access)
        say(address(listener, access.token))
        err.print(styled(f"The viewer for {site.name} is at that address. Ctrl-C stops it."), soft_wrap=True)
        serve(app, listener)
