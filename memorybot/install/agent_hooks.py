"""Registers the end of a session with each agent, in a file that is not committed."""

import json
import shutil
from pathlib import Path

from memorybot.agents import AGENTS, Agent, claude_code
from memorybot.agents.end_hook import ScriptHook, SettingsHook
from memorybot.disk import read_file, write_file
from memorybot.git import Repository
from memorybot.install.footprint import Footprint
from memorybot.install.script import agent_command, is_agent_command
from memorybot.install.settings_file import SettingsFile, UnusableError
from memorybot.install.site import Site
from memorybot.store.clone import Clone


def is_present(agent: Agent) -> bool:
    return agent.home().is_dir() or shutil.which(agent.PROGRAM) is not None


def hookable() -> list[Agent]:
    """Claude Code's settings are always written, since Cursor and Copilot read them too."""
    return [agent for agent in AGENTS if agent.END_HOOK and (agent is claude_code or is_present(agent))]


class AgentHooks:
    """The agents' hooks in one work tree."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self.command = agent_command(Clone(repository.common_dir).folder)

    def _project_settings(self, hook: SettingsHook) -> SettingsFile:
        # Here, another clone's command can only be this one's from before a move or a copy.
        return SettingsFile(self._repository.root / hook.project_file, hook, is_agent_command)

    def _user_settings(self, agent: Agent, hook: SettingsHook) -> SettingsFile:
        return SettingsFile(agent.home() / hook.user_file, hook, lambda command: command == self.command)

    def register(self, agent: Agent, footprint: Footprint) -> Site:
        hook = agent.END_HOOK
        assert hook
        root = self._repository.root
        path = root / hook.project_file
        is_private = self._repository.is_private(path)
        if isinstance(hook, ScriptHook):
            if not is_private:
                return Site(
                    agent.TITLE, None, f"{path} is committed. Remove it from git, and run this again."
                )
            footprint.touch(path)
            write_file(path, hook.source(self.command).encode(), 0o644)
        else:
            try:
                settings = self._project_settings(hook) if is_private else self._user_settings(agent, hook)
            except UnusableError as error:
                advice = f"{error}. Correct it and run this again, or add:"
                return Site(agent.TITLE, None, advice, json.dumps(hook.document(self.command)) + "\n")
            settings.add(self.command, footprint)
            path = path if is_private else agent.home() / hook.user_file
        footprint.hide(path, root)
        return Site(agent.TITLE, path, hook.reminder)

    def registered_in(self, agent: Agent) -> Path | None:
        """Raises UnusableError for settings that the agent cannot read either."""
        hook = agent.END_HOOK
        assert hook
        path = self._repository.root / hook.project_file
        if isinstance(hook, ScriptHook):
            return path if read_file(path) == hook.source(self.command).encode() else None
        if self.command in self._project_settings(hook).commands():
            return path
        return agent.home() / hook.user_file if self._user_settings(agent, hook).commands() else None

    def turned_off_in(self, agent: Agent) -> Path | None:
        """The nearest file that has the setting decides."""
        hook = agent.END_HOOK
        if not isinstance(hook, SettingsHook):
            return None
        own = self._repository.root / hook.project_file
        for path in (own, own.with_name(own.name.replace(".local", "")), agent.home() / hook.user_file):
            if (value := SettingsFile(path, hook, is_agent_command).get("disableAllHooks")) is not None:
                return path if value else None
        return None

    def unregister(self, footprint: Footprint) -> tuple[list[Path], list[str]]:
        """The files that changed, and what is wrong with those that could not be."""
        changed, problems = [], []
        for agent in AGENTS:
            hook = agent.END_HOOK
            if hook is None:
                continue
            path = self._repository.root / hook.project_file
            is_private = self._repository.is_private(path)
            if isinstance(hook, ScriptHook):
                if is_private and b"session-end" in read_file(path):
                    path.unlink()
                    changed.append(path)
                continue
            for each in (path, agent.home() / hook.user_file):
                if b"session-end" not in read_file(each).replace(b"\0", b""):
                    continue
                try:
                    settings = (
                        self._project_settings(hook) if each is path else self._user_settings(agent, hook)
                    )
                    changed += [each] if settings.remove(footprint) else []
                except UnusableError as error:
                    problems.append(f"{error}. Remove memorybot's entry by hand; it does nothing now.")
        return changed, problems
