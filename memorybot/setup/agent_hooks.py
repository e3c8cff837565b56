"""Registers the end of a session with each agent, in a file that is not committed."""

import json
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from memorybot.agents import AGENTS, Agent, claude_code
from memorybot.agents.end_hook import ScriptHook, SettingsHook
from memorybot.disk import read_file, write_file
from memorybot.git import Repository
from memorybot.parsing import json_value
from memorybot.setup.footprint import HookSite, InstallRecord
from memorybot.setup.script import agent_command, is_agent_command
from memorybot.store.clone import Clone
from memorybot.text import encoding_of

_TOKEN = re.compile(
    r'//[^\n]*+|/\*.*?(?:\*/|\Z)|("(?:[^"\\]|\\.)*+"?|[{}\[\],:]|[^\s\ufeff{}\[\],:"/]++|/)', re.DOTALL
)


@dataclass
class Node:
    """A value. `start` is at its key if it has one."""

    start: int
    end: int
    value: Any
    key: str | None = None
    children: list["Node"] = field(default_factory=list)

    def child(self, key: str) -> "Node | None":
        return next((each for each in reversed(self.children) if each.key == key), None)


def parse(text: str) -> Node:
    """Raises ValueError for text that is not JSON."""
    comments = (found.span() for found in _TOKEN.finditer(text) if not found[1])
    blanked = list(text.replace("\ufeff", " "))
    for start, end in comments:
        blanked[start:end] = (each if each == "\n" else " " for each in text[start:end])
    value = json_value("".join(blanked))
    tokens = (found for found in _TOKEN.finditer(text) if found[1] and found[1] not in ",:")
    return _node(next(tokens), tokens, value)


def _node(first: re.Match[str], tokens: Iterator[re.Match[str]], value: Any) -> Node:
    node = Node(first.start(), first.end(), value)
    if first[1] not in ("{", "["):
        return node
    while (token := next(tokens))[1] not in ("}", "]"):
        if first[1] == "[":
            known = isinstance(value, list) and len(node.children) < len(value)
            node.children.append(_node(token, tokens, value[len(node.children)] if known else None))
        else:  # Of a repeated key, only the last value is known.
            key = json.loads(token[1])
            child = _node(next(tokens), tokens, value.get(key) if isinstance(value, dict) else None)
            child.start, child.key = token.start(), key
            node.children.append(child)
    node.end = token.end()
    return node


def append(text: str, parent: Node, key: str | None, value: object) -> str:
    """At the end, because Codex ties a person's trust in a hook to its position."""
    newline = "\r\n" if "\r\n" in text else "\n"
    step = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
    member = (f"{json.dumps(key)}: " if key else "") + json.dumps(value, indent=step)
    if not parent.children:
        return text[: parent.end - 1] + re.sub(r"\n\s*", " ", member) + text[parent.end - 1 :]
    last = parent.children[-1]
    line = text[text.rfind("\n", 0, last.start) + 1 : last.start]
    if line.strip():
        addition = ", " + re.sub(r"\n\s*", " ", member)
    else:
        addition = "," + f"\n{member}".replace("\n", newline + line)
    return text[: last.end] + addition + text[last.end :]


def remove(text: str, parent: Node, child: Node) -> str:
    """The inverse of `append`, wherever the child now stands."""
    index = next(index for index, each in enumerate(parent.children) if each is child)
    if index:
        gap_start = parent.children[index - 1].end
        gap = _without_comma(text[gap_start : child.start])
        return text[:gap_start] + (gap if gap.strip() else "") + text[child.end :]
    gap_end = parent.children[1].start if len(parent.children) > 1 else child.end
    return text[: child.start] + _without_comma(text[child.end : gap_end]).lstrip() + text[gap_end:]


def _without_comma(gap: str) -> str:
    return _TOKEN.sub(lambda found: "" if found[1] == "," else found[0], gap)


_HOOKS = "hooks"


class UnusableError(Exception):
    """The file is left as it is; the message says what is wrong with it."""


class SettingsFile:
    """`is_ours` tells memorybot's shell commands from the person's own."""

    def __init__(self, path: Path, hook: SettingsHook, is_ours: Callable[[str], bool]) -> None:
        self._path = path
        self._hook = hook
        self._is_ours = is_ours
        data = read_file(path)
        self._encoding = encoding_of(data)
        try:
            self._text = data.decode(self._encoding)
            self._is_blank = not self._text.strip("\ufeff \t\r\n")
            if not self._is_blank:
                self._check_shape()
        except UnicodeDecodeError as error:
            raise UnusableError(f"{path} is not UTF-8 text") from error
        except (ValueError, RecursionError) as error:
            raise UnusableError(f"{path} is not valid JSON ({error})") from error

    def _check_shape(self) -> None:
        values = parse(self._text).value
        hooks = values.get(_HOOKS, {}) if isinstance(values, dict) else None
        if not (
            isinstance(hooks, dict) and all(isinstance(hooks.get(e, []), list) for e in self._hook.events)
        ):
            raise UnusableError(f"{self._path} does not have the agent's shape for `{_HOOKS}`")

    def _chain(self, event: str) -> list[Node]:
        """The document, its `hooks`, and the event's list, as far as they exist."""
        chain = [parse(self._text)]
        for key in (_HOOKS, event):
            if not (child := chain[-1].child(key)):
                break
            chain.append(child)
        return chain

    def _find(self, node: Node) -> Iterator[tuple[Node, Node, str]]:
        """Each list, the outermost entry in it that is wholly ours, and that entry's command."""
        for child in node.children:
            commands = set(_commands(child.value))
            if isinstance(node.value, list) and commands and all(map(self._is_ours, commands)):
                yield node, child, commands.pop()
            else:
                yield from self._find(child)

    def get(self, key: str) -> object:
        return None if self._is_blank else parse(self._text).value.get(key)

    def commands(self) -> list[str]:
        """Ours, for the event that ends a session."""
        chain = [] if self._is_blank else self._chain(self._hook.events[0])
        return [command for _, _, command in self._find(chain[2])] if len(chain) == 3 else []

    def add(self, command: str, footprint: InstallRecord) -> None:
        if self._is_blank:
            self._text += json.dumps(self._hook.document(command), indent=2) + "\n"
            footprint.touch(self._path, ("", _HOOKS, *self._hook.events))
            self._save()
            return
        entry = self._hook.entry(command)
        added = []
        for event in self._hook.events:
            self._remove_entries(event, lambda each: each != command)
            chain = self._chain(event)
            if len(chain) == 3 and any(self._find(chain[2])):
                continue
            key, value = [(_HOOKS, {event: [entry]}), (event, [entry]), (None, entry)][len(chain) - 1]
            self._text = append(self._text, chain[-1], key, value)
            added += [_HOOKS, event][len(chain) - 1 :]
        footprint.touch(self._path, tuple(added))
        self._save()

    def remove(self, footprint: InstallRecord) -> bool:
        before = self._text
        if self._is_blank:
            return False
        for event in self._hook.events:
            self._remove_entries(event, lambda _: True)
        if self._text == before:
            return False
        recorded = footprint.containers(self._path)
        added = ("", _HOOKS, *self._hook.events) if recorded is None else recorded
        for event in self._hook.events:
            for depth, name in ((2, event), (1, _HOOKS)):
                chain = self._chain(event)
                if name in added and len(chain) > depth and not chain[depth].children:
                    self._text = remove(self._text, chain[depth - 1], chain[depth])
        document = parse(self._text)
        if "" in added and document.value == self._hook.header and "/" not in self._text:
            if recorded is None or footprint.was_created(self._path):
                self._path.unlink()
                return True
            self._text = self._text[: document.start]
        self._save()
        return True

    def _remove_entries(self, event: str, wanted: Callable[[str], bool]) -> None:
        while len(chain := self._chain(event)) == 3:
            found = next((each for each in self._find(chain[2]) if wanted(each[2])), None)
            if not found:
                return
            self._text = remove(self._text, found[0], found[1])

    def _save(self) -> None:
        if (data := self._text.encode(self._encoding)) != read_file(self._path):
            write_file(self._path, data, 0o644)


def _commands(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[key] for key in ("command", "bash") if isinstance(value.get(key), str))
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _commands(each)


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

    def register(self, agent: Agent, footprint: InstallRecord) -> HookSite:
        hook = agent.END_HOOK
        assert hook
        root = self._repository.root
        path = root / hook.project_file
        is_private = self._repository.is_private(path)
        if isinstance(hook, ScriptHook):
            if not is_private:
                return HookSite(
                    agent.TITLE, None, f"{path} is committed. Remove it from git, and run this again."
                )
            footprint.touch(path)
            write_file(path, hook.source(self.command).encode(), 0o644)
        else:
            try:
                settings = self._project_settings(hook) if is_private else self._user_settings(agent, hook)
            except UnusableError as error:
                advice = f"{error}. Correct it and run this again, or add:"
                return HookSite(agent.TITLE, None, advice, json.dumps(hook.document(self.command)) + "\n")
            settings.add(self.command, footprint)
            path = path if is_private else agent.home() / hook.user_file
        footprint.hide(path, root)
        return HookSite(agent.TITLE, path, hook.reminder)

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

    def unregister(self, footprint: InstallRecord) -> tuple[list[Path], list[str]]:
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
