"""Checks that the workflow and the settings agree."""

from collections.abc import Iterator

from memorybot.config import WORKFLOW_FILE, load_settings
from memorybot.errors import MemorybotError
from memorybot.git import Repository
from memorybot.install.workflow.file import SOURCE_VARIABLE, read_workflow
from memorybot.pipeline.doctor.check import Check


def workflow(repository: Repository) -> Iterator[Check]:
    found = read_workflow(repository.root)
    if found is None:
        yield Check("workflow", "off", "No weekly job runs in GitHub Actions.", "memorybot init")
        return
    try:
        prefix = load_settings(repository.root).branch_prefix
    except MemorybotError:
        return  # The settings' own check has reported it.
    prefixes = found.branch_prefixes()
    if prefix in prefixes:
        source = found.source()
        what = source.spec if source else f"what the repository variable {SOURCE_VARIABLE} names"
        yield Check("workflow", "ok", f"{WORKFLOW_FILE} installs {what}")
    else:
        watched = (
            f"watches branches that start with `{prefixes[0]}`" if prefixes else "names no branch prefix"
        )
        yield Check(
            "workflow",
            "warning",
            f"{WORKFLOW_FILE} {watched}, but `branch_prefix` is `{prefix}`, so a tick may start no job.",
            "Run `memorybot init`, and commit the result.",
        )
