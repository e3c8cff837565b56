"""Tells the loop that ends any piece of work (format, lint, test, commit, push, open a PR) from a procedure."""

import re

from memorybot.shell import Command, names
from memorybot.text import CODE_SPAN
from memorybot.wording import terms

_CHECKS = re.compile(
    r"test|spec\b|lint|fmt|format|check|verify|\b(?:vet|clippy|tsc|mypy|pyright|ruff|black|biome|prettier|jest"
    r"|rubocop|tox|pre-commit|ci|e2e|fix|cov\w*)\b"
)
_BUILDS = re.compile(r"\b(?:build|compile|install|sync|tidy|clean)\b|^(?:make|yarn)$")
_GIT_LOOP = names(
    "add checkout cherry-pick commit fetch merge pull push rebase reset restore rm stash switch"
)
_INTERPRETERS = names("bash node perl python python3 ruby sh")
_LOOP_WORDS = terms(
    """branch build change changes check ci clean code comment comments commit committed description diff draft edit
    error errors fail failing failures file files fix format formatter gh git green implement issue lint linter
    main merge message pass passes pr push read remote review run stage status suite summary test title typecheck
    update upstream origin wait"""
)


def is_loop(command: Command) -> bool:
    head = command.head
    if command.program == "git":
        return len(head) == 1 or (
            head[1] in _GIT_LOOP and not any("tags" in each for each in command.switches)
        )
    if command.program == "gh":
        return head[1:2] in (("pr",), ("api",), ("run",), ("issue",), ("auth",))
    if command.program in ("cp", "curl", "ln", "mv") or "".join(head[-1:]) in _INTERPRETERS:
        return True
    if head[1:2] == ("git",):  # Behind a wrapper.
        return is_loop(Command(command.text, command.call[1:]))
    return command.only_looks or bool(_CHECKS.search(" ".join(head)))


def is_build(command: Command) -> bool:
    return bool(_BUILDS.search(" ".join(command.head)))


def is_loop_step(step: str) -> bool:
    """For a step in a person's words."""
    spans = [span.strip("`") for span in CODE_SPAN.findall(step)]
    if commands := [Command(each, tuple(each.split())) for each in spans if " " in each.strip()]:
        return all(is_loop(each) or is_build(each) for each in commands)
    said = terms(step)
    return 2 * len(said & _LOOP_WORDS) >= len(said)
