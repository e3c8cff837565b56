"""`memorybot inspect`: shows what would be kept of a transcript."""

from dataclasses import asdict
from pathlib import Path

import click
from rich.table import Table

from memorybot.agents import AGENTS
from memorybot.cli.options import folder_option, json_option
from memorybot.cli.terminal import out, print_json, progress_bar, say, styled, warn
from memorybot.collect.inspect import InspectedSession, Inspection, inspect
from memorybot.engine.score import EXPLICIT
from memorybot.errors import MemorybotError
from memorybot.text import count


@click.command("inspect")
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@json_option
@folder_option
def command(files: tuple[Path, ...], as_json: bool, folder: Path) -> None:
    """Lists the human turns, redacted, each with the builtin engine's score from 0 to 1."""
    with progress_bar() as progress:
        inspections = inspect(files, progress)
    warn(warning for inspection in inspections for warning in inspection.warnings)
    if as_json:
        print_json([document for inspection in inspections for document in _documents(inspection)])
    else:
        for inspection in inspections:
            # An Aider file holds many runs in which nothing was typed.
            with_turns = [session for session in inspection.sessions if session.turns]
            for inspected in with_turns or inspection.sessions:
                _show(inspection.file, inspected)
    if not any(inspection.sessions for inspection in inspections):
        titles = ", ".join(agent.TITLE for agent in AGENTS)
        raise MemorybotError(
            "No transcript could be read.", f"Name one that one of these agents wrote: {titles}."
        )


def _documents(inspection: Inspection) -> list[dict[str, object]]:
    return [
        {
            "file": str(inspection.file),
            "agent": inspected.session.agent,
            "session_id": inspected.session.id,
            "skipped_lines": inspected.session.skipped_lines,
            "turns": [asdict(turn) for turn in inspected.turns],
        }
        for inspected in inspection.sessions
    ] or [{"file": str(inspection.file), "agent": None, "session_id": None, "skipped_lines": 0, "turns": []}]


def _show(file: Path, inspected: InspectedSession) -> None:
    session = inspected.session
    say((str(file), "bold"))
    writer = f"{session.agent} {session.version}".strip()
    facts = f"{count(len(inspected.turns), 'human turn')}, {count(session.skipped_lines, 'broken line')}"
    say((f"{writer}, {session.kind} session {session.id}: {facts}", "dim"))
    table = Table("Line", "Score", box=None, pad_edge=False)
    table.add_column("Text", overflow="fold")
    for turn in inspected.turns:
        style = "green" if turn.score >= EXPLICIT else ""
        table.add_row(str(turn.line), f"{turn.score:.2f}", styled(turn.text), style=style)
    if inspected.turns:
        out.print(table)
    say()
