"""Tells the loop that ends any piece of work (format, lint, test, commit, push, open a PR) from a procedure."""

import re

from memorybot.shell import Command, names

# The fewest that make a procedure.
STEPS = 3

_CHECKS = re.compile(
    r"test|spec\b|lint|fmt|format|check|verify|\b(?:vet|clippy|tsc|mypy|pyright|ruff|black|biome|prettier|jest"
    r"|rubocop|tox|pre-commit|ci|e2e|fix|cov\w*)\b"
)
_BUILDS = re.compile(r"\b(?:build|compile|install|sync|tidy|clean)\b|^(?:make|yarn)$")
_GIT_LOOP = names(
    "add checkout cherry-pick commit fetch merge mv pull push rebase reset restore rm stash switch"
)
_PLUMBING = names(". cp curl echo ln mv printf source")
_INTERPRETERS = names("bash node perl python python3 ruby sh")


def is_loop(command: Command) -> bool:
    head = command.head
    if command.program == "git":
        return len(head) == 1 or (
            head[1] in _GIT_LOOP and not any("tags" in each for each in command.switches)
        )
    if command.program == "gh":
        return head[1:2] in (("pr",), ("api",), ("run",), ("issue",), ("auth",))
    if command.program in _PLUMBING or "".join(head[-1:]) in _INTERPRETERS:
        return True
    if head[1:2] == ("git",):  # Behind a wrapper.
        return is_loop(Command(command.text, command.call[1:]))
    return command.only_looks or bool(_CHECKS.search(" ".join(head)))


def is_build(command: Command) -> bool:
    return bool(_BUILDS.search(" ".join(command.head)))
