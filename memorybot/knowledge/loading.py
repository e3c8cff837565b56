"""Which files each of the team's agents loads: always, in a folder, and as skills."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from memorybot.knowledge.files import AGENTS_FILES, CLAUDE_FILES, GEMINI_FILES, Files
from memorybot.knowledge.path_rules import path_rules
from memorybot.knowledge.paths import is_editable, is_skill


@dataclass(frozen=True)
class _Habits:
    """Of each group of `names`, it loads the first that a folder has. If it `descends`, in subfolders too."""

    names: tuple[tuple[str, ...], ...]
    skills: tuple[str, ...] = ()
    imports: bool = False
    descends: bool = True


SHARED_SKILLS = ".agents/skills"
_HABITS = {
    "claude-code": _Habits(tuple((name,) for name in CLAUDE_FILES), (".claude/skills",), imports=True),
    # It loads only those from the root down to where it starts, and leaves its model to open the others.
    "codex": _Habits((AGENTS_FILES,), (SHARED_SKILLS, ".codex/skills")),
    "gemini-cli": _Habits((GEMINI_FILES,), (SHARED_SKILLS, ".gemini/skills"), imports=True),
    "cursor": _Habits(
        (("AGENTS.md",), (".cursorrules",)), (SHARED_SKILLS, ".cursor/skills", ".claude/skills")
    ),
    "copilot-cli": _Habits(
        ((".github/copilot-instructions.md",), ("AGENTS.md",), ("CLAUDE.md",), GEMINI_FILES),
        (SHARED_SKILLS, ".github/skills", ".claude/skills"),
        imports=True,
    ),
    "opencode": _Habits(
        (("AGENTS.md", "CLAUDE.md"),), (SHARED_SKILLS, ".opencode/skills", ".claude/skills"), descends=False
    ),
    "pi": _Habits((("AGENTS.md", "CLAUDE.md"),), (SHARED_SKILLS, ".pi/skills"), descends=False),
}
_NAMES = sorted({re.escape(name) for each in _HABITS.values() for group in each.names for name in group})
_INSTRUCTION_FILE = re.compile(rf"(?:(.+?)/)??({'|'.join(_NAMES)})", re.IGNORECASE)
_USUAL_READERS = {"claude.md": "claude-code", "gemini.md": "gemini-cli"}
# One try of another agent should not decide where the team's rules go.
_MIN_SHARE_OF_SESSIONS = 0.1


class Loading:
    """`team` has the agents in regular use, most used first, or else the one that `target` is named for."""

    def __init__(self, files: Files, target: str, agents: Sequence[str]) -> None:
        self._files = files
        self._target = target
        counts = Counter(agent for agent in agents if agent in _HABITS)
        regular = [name for name, n in counts.most_common() if n >= _MIN_SHARE_OF_SESSIONS * counts.total()]
        self.team = regular or [_USUAL_READERS.get(posixpath.basename(target).lower(), "codex")]
        self.rules = list(path_rules(files))

    @cached_property
    def _entries(self) -> dict[str, dict[str, str]]:
        """By folder, the real path behind each instruction file's name."""
        entries: dict[str, dict[str, str]] = {}
        # The root's are asked for by name, as `.claude` may be a symlink.
        for path in (*CLAUDE_FILES, *self._files.ours):
            named = _INSTRUCTION_FILE.fullmatch(path)
            if named and (real := self._files.real(path)) and is_editable(real):
                entries.setdefault(named[1] or "", {})[named[2].lower()] = real
        return entries

    @cached_property
    def at_root(self) -> list[str]:
        """Any agent's root files, with their imports."""
        return self._files.loaded(list(self._entries.get("", {}).values()))

    @cached_property
    def folders(self) -> dict[str, list[str]]:
        """The subfolders that have instruction files, with those files and their imports."""
        return {
            folder: self._files.loaded(list(entries.values()))
            for folder, entries in self._entries.items()
            if folder
        }

    def in_folder(self, agent: str, folder: str) -> list[str]:
        habits, entries = _HABITS[agent], self._entries.get(folder, {})
        if folder and not habits.descends:
            return []
        names = habits.names
        if agent == "claude-code" and not any(
            name.lower() in self._entries.get("", {}) for name in CLAUDE_FILES
        ):
            names = (("CLAUDE.md", "AGENTS.md"),)
        firsts = (next((entries[n.lower()] for n in group if n.lower() in entries), None) for group in names)
        found = list(dict.fromkeys(filter(None, firsts)))
        return self._files.loaded(found) if habits.imports else found

    @cached_property
    def always(self) -> dict[str, set[str]]:
        """By agent. A target that none would load is new, or is named in an agent's own settings."""
        always = {}
        for agent in self.team:
            paths = self.in_folder(agent, "")
            imported = [
                each for path in paths for each in self._files.imports(path) if _HABITS[agent].imports
            ]
            rules = [rule.file for rule in self.rules if rule.always and rule.mechanism.agent == agent]
            always[agent] = {*paths, *imported, *rules}
        if any(self._target in paths for paths in always.values()):
            return always
        return {agent: {*paths, self._target} for agent, paths in always.items()}

    @cached_property
    def readers(self) -> list[str]:
        """The agents that would see a rule in the target, and so must see it wherever else it goes."""
        return [agent for agent in self.team if self._target in self.always[agent]]

    @staticmethod
    def skill_folders(agent: str) -> tuple[str, ...]:
        return _HABITS[agent].skills

    def skills_under(self, *folders: str) -> set[str]:
        shown = (each for folder in folders for each in self._files.walk(folder))
        return {real for path, real in shown if is_skill(path)}
