"""`memorybot uninstall`: removes the hooks, and turns sharing off."""

from pathlib import Path

import click

from memorybot.cli.options import folder_option
from memorybot.cli.terminal import say, warn
from memorybot.git import Repository
from memorybot.setup.install import uninstall
from memorybot.store.clone import Clone
from memorybot.team.share import stop_sharing
from memorybot.text import relative_path


@click.command("uninstall")
@folder_option
def command(folder: Path) -> None:
    """Also turns sharing and the weekly run off. What was collected or shared stays."""
    repository = Repository(folder)
    removed = uninstall(repository)
    stop_sharing(repository)
    warn(removed.problems)
    for file in removed.files:
        say(("Restored  " if file.exists() else "Deleted   ", "green"), relative_path(file, repository.root))
    if not removed.files:
        say("No hook of memorybot's was installed.")
    clone = Clone(repository.common_dir)
    if clone.sharing.read().sent:
        say("What you shared stays on the remote. `memorybot forget` withdraws a session.")
    if clone.database.exists():
        place = relative_path(clone.folder, repository.root)
        say(f"Sessions and decisions are still in {place}; delete it to erase them.")
