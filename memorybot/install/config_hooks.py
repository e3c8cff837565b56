"""From version 2.54, git runs hooks that its settings name as well as the file, so no tool is displaced."""

import re

from memorybot.git import Repository
from memorybot.install.script import config_command

_FIRST_VERSION = (2, 54)


def _section(hook: str) -> str:
    return f"hook.memorybot-{hook}"


def are_supported(repository: Repository) -> bool:
    return tuple(map(int, re.findall(r"\d+", repository.run("version"))[:2])) >= _FIRST_VERSION


def are_chosen(repository: Repository) -> bool:
    """`memorybot.hookFiles` is for a clone that is also used with an older git, such as a GUI client's."""
    prefers_files = repository.run("config", "--type=bool", "--default=false", "--get", "memorybot.hookFiles")
    return prefers_files == "false" and are_supported(repository)


def command(repository: Repository, hook: str) -> str:
    """Empty if the hook is not registered."""
    return repository.run("config", "--local", "--default=", "--get", f"{_section(hook)}.command")


def is_enabled(repository: Repository, hook: str) -> bool:
    """Asks git, since several settings can turn a hook off. The extra entry keeps the list from being empty."""
    extra = ("-c", f"hook.listed.event={hook}", "-c", "hook.listed.command=:")
    return f"memorybot-{hook}" in repository.run(*extra, "hook", "list", hook).split("\n")


def register(repository: Repository, hook: str) -> None:
    # The command comes first, since git refuses an event that has none.
    for key, value in (("command", config_command(hook)), ("event", hook)):
        repository.run("config", "--local", "--replace-all", f"{_section(hook)}.{key}", value)


def unregister(repository: Repository, hook: str) -> bool:
    if registered := bool(command(repository, hook)):
        repository.run("config", "--local", "--remove-section", _section(hook))
    return registered
