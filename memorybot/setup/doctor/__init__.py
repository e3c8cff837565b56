"""Tries each link from a hook to GitHub. One that is broken does not hide the others."""

from collections.abc import Iterator

from memorybot.errors import as_failure
from memorybot.git import Repository
from memorybot.setup.doctor import local, services
from memorybot.setup.doctor.check import Check

_PARTS = {
    "settings": services.settings,
    "store": local.store,
    "hooks": local.hooks_and_worker,
    "agents": local.agents_found,
    "capture": local.last_capture,
    "weekly run": local.weekly_run,
    "sharing": services.sharing,
    "team": services.team,
    "model": services.model,
    "GitHub": services.github,
    "workflow": services.workflow,
}


def examine(repository: Repository) -> Iterator[Check]:
    for name, part in _PARTS.items():
        try:
            yield from part(repository)
        except Exception as error:
            failure = as_failure(error)
            yield Check(name, "failed", failure.cause, failure.remedy)
