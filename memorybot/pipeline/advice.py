"""Warnings about a set-up in which proposals would not have their effect."""

from contextlib import suppress

from memorybot.errors import MemorybotError
from memorybot.git import Repository
from memorybot.install.workflow.file import read_workflow
from memorybot.records import Batch


def workflow_notes(repository: Repository, branch_prefix: str) -> list[str]:
    with suppress(MemorybotError):
        found = read_workflow(repository.root)
        if problem := found and found.prefix_problem(branch_prefix):
            return [str(problem)]
    return []


def work_tree_notes(repository: Repository, batch: Batch) -> list[str]:
    files = sorted({proposal.edit.file for proposal in batch.live})
    notes = [
        f"{file} has changes that are not committed. Commit them and run this again before you merge."
        for file in files
        if repository.has_uncommitted(file)
    ]
    if (
        files == ["AGENTS.md"]
        and (repository.root / "CLAUDE.md").exists()
        and repository.is_ignored("CLAUDE.md")
    ):
        notes.append(
            "Claude Code loads AGENTS.md only if your git-ignored CLAUDE.md has the line @AGENTS.md."
        )
    return notes
