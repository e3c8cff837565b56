"""Checks of hooks, the worker, and what they have collected."""

import os
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from uuid import uuid4

from memorybot.agents import AGENTS, Agent
from memorybot.config import variable
from memorybot.disk import read_file
from memorybot.git import Repository
from memorybot.redact import excerpt
from memorybot.setup import git_hooks, hook_file, script
from memorybot.setup.agent_hooks import AgentHooks, UnusableError, hookable, is_present
from memorybot.setup.doctor.check import Check, when
from memorybot.setup.git_hooks import GitHooks
from memorybot.setup.script import begins_with_us, git_command
from memorybot.setup.worker import is_working
from memorybot.store import aside, check_store, open_store
from memorybot.store.clone import Clone
from memorybot.text import count, near

_PATIENCE = 30


def _fire(command: list[str], folder: Path) -> str | None:
    """The token that the hook has put in the spool, if it has."""
    token = f"{time.time_ns()}-{uuid4().hex[:8]}"
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"MEMORYBOT_PROBE": token},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return token if f"probe {token}".encode() in done.stdout else None


def fire_shell(command: str, folder: Path) -> str | None:
    return _fire(["/bin/sh", "-c", command], folder)


def _follows_another_tool(hooks: GitHooks, hook: str, registered: Path) -> bool:
    return hooks.is_lefthooks(hook) or script.is_hook(hook_file.others_part(registered))


def is_safe_to_fire(hooks: GitHooks, hook: str, registered: Path) -> bool:
    return (
        registered == hooks.config
        or _follows_another_tool(hooks, hook, registered)
        or begins_with_us(os.fsdecode(read_file(registered)), hook)
    )


def fire_git_hook(repository: Repository, hooks: GitHooks, hook: str, registered: Path) -> str | None:
    """Where a manager would run the person's own checks too, it starts one step further in."""
    if registered == hooks.config:
        command = git_hooks.command(repository, hook)
        return fire_shell(command, repository.root) if git_hooks.is_enabled(repository, hook) else None
    entry = hooks.folder / hook
    if not os.access(entry, os.X_OK):
        return None
    if _follows_another_tool(hooks, hook, registered):
        return fire_shell(git_command(hook), repository.root)
    return _fire([str(registered if registered.suffix == ".legacy" else entry)], repository.root)


_INSTALL = "Run `memorybot install`, and add any lines that it prints."
_WORKER_WAIT_SECONDS = 60


def store(repository: Repository) -> Iterator[Check]:
    check_store(repository.common_dir)
    yield Check("store", "ok", "read from end to end, and writable")
    for folder, note in aside.notes(Clone(repository.common_dir).folder).items():
        remedy = "Delete that folder once you miss nothing: `forget` and `archive_days` cannot erase from it."
        yield Check(
            "store", "warning", f"{note} The damaged file is in {near(folder, repository.root)}.", remedy
        )


def hooks_and_worker(repository: Repository) -> Iterator[Check]:
    clone = Clone(repository.common_dir)
    if variable("MEMORYBOT") == "0":
        yield Check("hooks", "failed", "MEMORYBOT=0 turns every hook off.", "Unset MEMORYBOT.")
        return
    if not script.is_deployed(clone.folder):
        yield from _without_install(repository, clone)
        return
    clone.health.set()  # Where this cannot be written, no hook can answer, through no fault of its own.
    tokens: list[str] = []
    git_hooks, agent_hooks = GitHooks(repository), AgentHooks(repository)
    for hook in script.needed_hooks(clone.sharing.read().on):
        yield _git_hook(repository, git_hooks, hook, tokens)
    for agent in hookable():
        yield _agent_hook(repository, agent_hooks, agent, tokens)
    yield from _worker(clone, tokens)


def _without_install(repository: Repository, clone: Clone) -> Iterator[Check]:
    if not script.is_listed_for_pre_commit(repository.root):
        yield Check("hooks", "failed", "Not installed in this clone.", "Run `memorybot install`.")
    elif "post-commit" in clone.health.read().fired:
        yield Check(
            "hooks", "ok", f"through pre-commit; post-commit {_last_fired(repository, 'post-commit')}"
        )
        yield from _worker(clone, [])
    else:
        remedy = "Run `pre-commit install`, check that memorybot is on PATH, and make a commit."
        yield Check("hooks", "failed", "Listed for pre-commit, but no commit has reached the worker.", remedy)


def _last_fired(repository: Repository, event: str) -> str:
    fired = Clone(repository.common_dir).health.read().fired.get(event)
    return f"last fired {when(fired)}" if fired else "has not fired yet"


def _git_hook(repository: Repository, hooks: GitHooks, hook: str, tokens: list[str]) -> Check:
    path = hooks.registered_in(hook)
    if path is None:
        return Check(hook, "failed", "The hook that git runs does not call memorybot.", _INSTALL)
    if not is_safe_to_fire(hooks, hook, path):
        detail = f"Not tried, as that would run your own lines too; {_last_fired(repository, hook)}."
        return Check(
            hook, "warning", detail, f"Put memorybot's lines, whole, first in {near(path, repository.root)}."
        )
    if not (token := fire_git_hook(repository, hooks, hook, path)):
        remedy = (
            f"Check that `git hook list {hook}` does not show it as disabled, and run `memorybot install`."
            if path == hooks.config
            else "Check that the hook is executable, has LF line ends, and that its manager is not turned off."
        )
        detail = f"{near(path, repository.root)} calls memorybot, but that was not reached."
        return Check(hook, "failed", detail, remedy)
    tokens.append(token)
    if theirs := hooks.displaced_template(hook):
        remedy = (
            "To have both, run `memorybot uninstall`, `git init`, and `memorybot install` with your flags."
        )
        return Check(hook, "warning", f"It runs, but keeps `git init` from copying {theirs}.", remedy)
    return Check(hook, "ok", f"runs, from {near(path, repository.root)}; {_last_fired(repository, hook)}")


def _agent_hook(repository: Repository, hooks: AgentHooks, agent: Agent, tokens: list[str]) -> Check:
    try:
        path, switch = hooks.registered_in(agent), hooks.turned_off_in(agent)
    except UnusableError as error:
        return Check(agent.TITLE, "failed", f"{error}.", "Correct it, and run `memorybot install`.")
    if switch:
        return Check(
            agent.TITLE, "failed", f"{near(switch, repository.root)} sets `disableAllHooks`.", "Remove that."
        )
    if path is None:
        detail = "No hook for the end of a session, so its sessions wait for the next commit."
        return Check(agent.TITLE, "warning", detail, _INSTALL)
    if not (token := fire_shell(hooks.command, repository.root)):
        return Check(
            agent.TITLE, "failed", f"The command in {near(path, repository.root)} does not work.", _INSTALL
        )
    tokens.append(token)
    detail = f"the command in {near(path, repository.root)} runs; a session's end "
    reminder = agent.END_HOOK.reminder if agent.END_HOOK else ""
    return Check(agent.TITLE, "ok", detail + _last_fired(repository, "session-end"), reminder)


def _worker(clone: Clone, tokens: list[str]) -> Iterator[Check]:
    def answered() -> bool:
        return set(tokens) <= set(clone.health.read().probes)

    deadline = time.monotonic() + _WORKER_WAIT_SECONDS
    while not answered() and is_working(clone.folder) and time.monotonic() < deadline:
        time.sleep(0.1)
    failures = clone.health.read().failures
    for name, failure in failures.items():
        yield Check(
            "worker", "failed", f"Its {name} failed at {when(failure.at)}. {failure.cause}", failure.remedy
        )
    if failures or not tokens:
        return
    if answered():
        yield Check("worker", "ok", "started by those hooks, and finished with no error")
    elif is_working(clone.folder):
        yield Check("worker", "warning", "It is still at work.", "Run `memorybot doctor` again in a while.")
    else:
        said = read_file(clone.folder / "worker.log").decode(errors="replace").strip()
        remedy = "Run `memorybot install`, which records the Python that memorybot is installed in."
        yield Check("worker", "failed", f"It does not start. {excerpt(said, 300)}".strip(), remedy)


def agents_found(repository: Repository) -> Iterator[Check]:
    with open_store(repository.common_dir) as store:
        stored = Counter(each.agent for each in store.archive.digests() if each.kind != "subagent")
    found = [
        f"{agent.TITLE} ({count(stored[agent.NAME], 'session')} here)"
        for agent in AGENTS
        if stored[agent.NAME] or is_present(agent)
    ]
    if found:
        yield Check("agents", "ok", ", ".join(found))
    else:
        remedy = "If one keeps its files elsewhere, set its variable, and run `memorybot install` again."
        yield Check("agents", "warning", "No agent's folder or program was found.", remedy)


def last_capture(repository: Repository) -> Iterator[Check]:
    with open_store(repository.common_dir) as store:
        last = store.archive.last_collected()
    if last:
        yield Check("capture", "ok", f"a session was last stored {when(last)}")
    else:
        yield Check(
            "capture", "warning", "No session is stored yet.", "Work with an agent in this repository."
        )
    health = Clone(repository.common_dir).health
    if warnings := health.read().warnings:
        remedy = "Try `memorybot inspect` on that file; a newer memorybot may read it."
        yield from (Check("capture", "warning", warning, remedy) for warning in warnings)
        health.set(warnings=())


def weekly_run(repository: Repository) -> Iterator[Check]:
    if due := Clone(repository.common_dir).installation.read().next_run:
        yield Check("weekly run", "ok", f"next with the first hook after {when(due)}")
    else:
        yield Check(
            "weekly run",
            "off",
            "This clone proposes only when you run `memorybot run`.",
            "memorybot install --weekly",
        )
