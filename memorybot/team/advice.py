"""Warnings about a set-up in which proposals would not have their effect."""

from contextlib import suppress

from memorybot.errors import MemorybotError
from memorybot.git import Repository
from memorybot.team.workflow import read_workflow


def workflow_warnings(repository: Repository, branch_prefix: str) -> list[str]:
    with suppress(MemorybotError):
        workflow = read_workflow(repository.root)
        if problem := workflow and workflow.prefix_problem(branch_prefix):
            return [str(problem)]
    return []
