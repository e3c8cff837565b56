"""Warnings about a set-up in which proposals would not have their effect."""

from contextlib import suppress

from memorybot.errors import MemorybotError
from memorybot.git import Repository
from memorybot.pipeline.doctor.workflow import workflow
from memorybot.records import Batch


def workflow_notes(repository: Repository) -> list[str]:
    with suppress(MemorybotError):
        return [f"{each.detail} {each.remedy}" for each in workflow(repository) if each.status == "warning"]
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
