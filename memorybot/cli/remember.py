"""`memorybot remember`: stores a rule, word for word, for the next run to propose."""

from datetime import UTC, datetime
from pathlib import Path

import click

from memorybot.cli.options import folder_option
from memorybot.cli.terminal import say
from memorybot.git import Repository
from memorybot.propose.remember import remember
from memorybot.store import open_store


@click.command("remember")
@click.argument("text")
@folder_option
def command(text: str, folder: Path) -> None:
    """TEXT is one line, in any language. Put it in single quotes, or your shell runs what is in backticks.
    The next run in this clone proposes it first, with either engine. It still needs your merge."""
    with open_store(Repository(folder).common_dir) as store:
        lesson = remember(store.memory, text, datetime.now(UTC))
    say(("Stored", "bold"), f" as {lesson.id}: {lesson.text}")
    say("`memorybot run` proposes it.")
