from dataclasses import asdict
from pathlib import Path

import click
from rich.table import Table

from memorybot.capture.sweep import find_transcripts
from memorybot.cli.options import folder_option, json_option
from memorybot.cli.terminal import out, print_json, progress_bar, say, styled, warn
from memorybot.distill.builtin.score import TRIAGE_CUTOFF
from memorybot.errors import MemorybotError
from memorybot.pipeline.collect import Inspection, inspect
from memorybot.pipeline.progress import tracked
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
        inspections = [inspect(path) for path in tracked(find_transcripts(files), "collect", progress)]
    warn(each.warning for each in inspections if each.warning)
    if as_json:
        print_json([_document(each) for each in inspections])
    else:
        for each in inspections:
            _show(each)
    if not any(each.session for each in inspections):
        raise MemorybotError(
            "No transcript could be read.", "Name a .jsonl file that Claude Code or Codex wrote."
        )


def _document(inspection: Inspection) -> dict[str, object]:
    session = inspection.session
    return {
        "file": str(inspection.file),
        "agent": session and session.agent,
        "session_id": session and session.id,
        "skipped_lines": session.skipped_lines if session else 0,
        "turns": [asdict(turn) for turn in inspection.turns],
    }


def _show(inspection: Inspection) -> None:
    if (session := inspection.session) is None:
        return
    say((str(inspection.file), "bold"))
    facts = f"{count(len(inspection.turns), 'human turn')}, {count(session.skipped_lines, 'broken line')}"
    say((f"{session.agent} {session.version}, {session.kind} session {session.id}: {facts}", "dim"))
    table = Table("Line", "Score", box=None, pad_edge=False)
    table.add_column("Text", overflow="fold")
    for turn in inspection.turns:
        style = "green" if turn.score >= TRIAGE_CUTOFF else ""
        table.add_row(str(turn.line), f"{turn.score:.2f}", styled(turn.text), style=style)
    if inspection.turns:
        out.print(table)
    say()
