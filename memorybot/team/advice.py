"""Warnings about a set-up in which proposals would not have their effect."""

from contextlib import suppress

from memorybot.errors import MemorybotError
from memorybot.git import Repository
from memorybot.instructions.paths import is_safe_path
from memorybot.records import Batch
from memorybot.team.workflow import read_workflow


def workflow_notes(repository: Repository, branch_prefix: str) -> list[str]:
    with suppress(MemorybotError):
        found = read_workflow(repository.root)
        if problem := found and found.prefix_problem(branch_prefix):
            return [str(problem)]
    return []


def work_tree_notes(repository: Repository, batch: Batch) -> list[str]:
    files = sorted({edit.file for each in batch.live for edit in each.edits if is_safe_path(edit.file)})
    notes = [
        f"{file} has changes that are not committed. Commit them and run this again before you merge."
        for file in files
        if repository.has_uncommitted(file)
    ]
    notes += [
        f"{file} is git-ignored here, and merging would overwrite your copy. Move it aside first."
        for file in files
        if repository.is_ignored(file) and (repository.root / file).exists()
    ]
    if (
        "AGENTS.md" in files
        and (repository.root / "CLAUDE.md").exists()
        and repository.is_ignored("CLAUDE.md")
    ):
        notes.append(
            "Claude Code loads AGENTS.md only if your git-ignored CLAUDE.md has the line @AGENTS.md."
        )
    return notes
