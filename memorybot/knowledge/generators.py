"""Outputs that bear no mark, and are known by their generator's own files in the repository."""

import posixpath
import re
from dataclasses import dataclass

from memorybot.knowledge.paths import is_markdown
from memorybot.knowledge.tree import Tree
from memorybot.parsing import json_value
from memorybot.text import decoded

_SKILL = re.compile(r"\.(?!ruler/|rulesync/|ai/)[\w-]+/skills/([^/]+)/.+")
_PATH_RULE = re.compile(
    r"\.(?:(?:claude|cursor|windsurf)/rules|clinerules|github/instructions)/(.+?)(?:\.instructions)?\.mdc?"
)
# Each lists under "skills" those that its tool installs: the skills CLI, and Laravel Boost.
_SKILL_LISTS = ("skills-lock.json", "boost.json")
_RULESYNC_SETTINGS = "rulesync.jsonc"
_RULESYNC_RULES = ".rulesync/rules"
_JSON_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+")|//.*|/\*(?s:.*?)(?:\*/|\Z)')
# A list of names, or an object that has them as keys.
_TARGETS = re.compile(r'"targets"\s*:\s*(?:\[([^\]]*)|\{(.*))', re.DOTALL)
# By root file, the rulesync targets that write it.
_ROOT_FILES = {
    "CLAUDE.md": "claudecode",
    ".claude/CLAUDE.md": "claudecode-legacy",
    "GEMINI.md": "geminicli|antigravity",
    ".github/copilot-instructions.md": "copilot",
    "AGENTS.md": "agentsmd|codexcli|opencode|amp|antigravity|cline|devin|goose|junie|kilo|kiro|pi|warp|factorydroid",
}


@dataclass(frozen=True)
class Configured:
    evidence: str
    sources: tuple[str, ...] = ()


def configured_source(tree: Tree, path: str) -> Configured | None:
    """For a file that is not there yet too, if a generator would write over it or delete it."""
    if skill := _SKILL.fullmatch(path):
        return _copied_skill(tree, skill[1]) or _cleared(tree, path, ".rulesync/skills")
    if rule := _PATH_RULE.fullmatch(path):
        if tree.real(source := f"{_RULESYNC_RULES}/{rule[1]}.md"):
            return Configured("rulesync writes it", (source,))
        return _cleared(tree, path, _RULESYNC_RULES)
    if path not in _ROOT_FILES:
        return None
    if tree.inside(_RULESYNC_RULES) and _is_rulesync_target(tree, _ROOT_FILES[path]):
        return Configured("rulesync writes it", (f"{_RULESYNC_RULES}/",))
    # Ruler marks what it has written, so a file that is there speaks for itself.
    sources = tuple(each for each in tree.inside(".ruler") if is_markdown(each) and each.count("/") == 1)
    return Configured("Ruler writes it", sources) if sources and path not in tree.entries else None


def _copied_skill(tree: Tree, name: str) -> Configured | None:
    for tool in ("Ruler", "rulesync"):
        if tree.real(source := posixpath.join(f".{tool.lower()}/skills", name, "SKILL.md")):
            return Configured(f"{tool} copies it", (source,))
    lists = (file for file in _SKILL_LISTS if name in _listed_skills(tree, file))
    return next((Configured(f"{file} lists it as installed") for file in lists), None)


def _listed_skills(tree: Tree, file: str) -> list[object]:
    try:
        value = json_value(decoded(tree.content(file), "replace"))
    except ValueError:  # Its own tool cannot read it either, and so installs nothing.
        return []
    skills = value.get("skills") if isinstance(value, dict) else None
    return list(skills) if isinstance(skills, dict | list) else []


def _rulesync_settings(tree: Tree) -> str:
    return _JSON_COMMENT.sub(r"\1", decoded(tree.content(_RULESYNC_SETTINGS), "replace"))


def _is_rulesync_target(tree: Tree, names: str) -> bool:
    """Where the settings name none, the command line may name any."""
    targets = _TARGETS.search(_rulesync_settings(tree))
    if targets is None:
        return True
    listed, keys = targets[1] or "", targets[2] or ""
    return '"*"' in listed or bool(re.search(rf'"(?:{names})(?:-\w+|cli)?"', listed + keys))


def _cleared(tree: Tree, path: str, sources: str) -> Configured | None:
    if (
        path not in tree.entries
        and tree.inside(sources)
        and re.search(r'"delete"\s*:\s*true', _rulesync_settings(tree))
    ):
        return Configured(
            f'{_RULESYNC_SETTINGS} has "delete": true, which clears its folder', (f"{sources}/",)
        )
    return None
