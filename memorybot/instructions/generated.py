"""Why another tool would undo an edit, in words for the person whose lesson is left out."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from memorybot.instructions.markdown import Document
from memorybot.instructions.marks import Mark
from memorybot.instructions.paths import glob_matcher, is_markdown
from memorybot.instructions.tree import FileTree, folders_above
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
_DELETES = re.compile(r'"delete"\s*:\s*true')
# By root file, the rulesync targets that write it.
_ROOT_FILES = {
    "CLAUDE.md": "claudecode",
    ".claude/CLAUDE.md": "claudecode-legacy",
    "GEMINI.md": "geminicli|antigravity",
    ".github/copilot-instructions.md": "copilot",
    "AGENTS.md": "agentsmd|codexcli|opencode|amp|antigravity|cline|devin|goose|junie|kilo|kiro|pi|warp|factorydroid",
}

# Ruler puts this above the text of each source. Most of its outputs have no other mark.
_RULER_SOURCE = re.compile(r"(?:<!-- )?Source: ((?:\S+/)?\.ruler/.+?|ruler/.+?)(?: -->)?")
_ATTRIBUTE = re.compile(r"([-!]?)linguist-generated(?:=(\S+))?")
_PATH = re.compile(r"[\w./-]+")
_SOURCES_NAMED = 3


@dataclass(frozen=True)
class _Generator:
    """The sign that a tool writes a file, and the files that it writes it from."""

    evidence: str
    sources: tuple[str, ...] = ()


def why_generated(tree: FileTree, path: str, document: Document) -> str | None:
    """Return why a tool would overwrite the file, or None if people write any of it. It need not exist yet."""
    attributes, is_marked = _linguist_attribute(tree, path)
    if attributes and not is_marked:
        return None
    from_ruler = {
        Mark(range(number, number + 1), line): source[1]
        for number, line in enumerate(document.text().split("\n"))
        if (source := _RULER_SOURCE.fullmatch(line.rstrip())) and number not in document.lines_in_code
    }
    configured = _configured_generator(tree, path)
    sources = [*from_ruler.values(), *(configured.sources if configured else ())]
    if notice := document.marks.notice(posixpath.basename(path)) or next(iter(from_ruler), None):
        mark = f'line {notice.lines.start + 1} says "{notice.quote}"'
        sources = sources or _sources_in(notice.text, tree, path)
    elif configured:
        mark = configured.evidence
    elif attributes:
        mark = f"{attributes} marks it linguist-generated"
    else:
        return None
    named = ", ".join(list(dict.fromkeys(sources))[:_SOURCES_NAMED]) or "its source"
    return f"{path} is generated ({mark}), so an edit would be lost; make the change in {named}"


def in_block(path: str, document: Document, lines: Iterable[int]) -> str | None:
    """Return why these lines may not change, or None if no other tool's block holds one of them."""
    blocks = (block for line in lines for block in document.marks.blocks if line in block.lines)
    return next((_why_block_is_closed(path, block) for block in blocks), None)


def changed_block(path: str, before: Document, after: Document) -> str | None:
    """Return why the change may not be made, or None if every other tool's block keeps its text."""
    kept = Counter(_text_of(after, block) for block in after.marks.blocks)
    for block in before.marks.blocks:
        kept.subtract([text := _text_of(before, block)])
        if kept[text] < 0:
            return _why_block_is_closed(path, block)
    return None


def _text_of(document: Document, block: Mark) -> str:
    return document.text(block.lines.start, block.lines.stop).strip()


def _why_block_is_closed(path: str, block: Mark) -> str:
    return (
        f'lines {block.lines.start + 1}-{block.lines.stop} of {path} are another tool\'s block ("{block.quote}"), '
        "so an edit would be lost; make the change in that tool's source"
    )


def _sources_in(notice: str, tree: FileTree, path: str) -> list[str]:
    """Return the repository's Markdown files and folders that the notice names."""
    named = (word.removeprefix("./").rstrip(".") for word in _PATH.findall(notice))
    return [
        name
        for name in named
        if ((name.startswith(".") or "/" in name) and tree.inside(name.rstrip("/")))
        or (is_markdown(name) and tree.real(name) not in (None, path))
    ]


def _linguist_attribute(tree: FileTree, path: str) -> tuple[str | None, bool]:
    """Return the file that gives linguist-generated for the path, and its value.

    As in git, the nearest file and its last line decide.
    """
    for folder in (*folders_above(path), ""):
        file = posixpath.join(folder, ".gitattributes")
        for line in reversed(decoded(tree.content(file), "replace").splitlines()):
            glob, *attributes = line.split() or [""]
            setting = next(filter(None, map(_ATTRIBUTE.fullmatch, reversed(attributes))), None)
            if setting and glob_matcher([glob]).match_file(path.removeprefix(f"{folder}/")):
                return None if setting[1] == "!" else file, not (setting[1] or setting[2] == "false")
    return None, False


def _configured_generator(tree: FileTree, path: str) -> _Generator | None:
    """Return the tool that is set up to overwrite or delete the file, which need not exist yet."""
    if skill := _SKILL.fullmatch(path):
        return _copied_skill(tree, skill[1]) or _cleared_by_rulesync(tree, path, ".rulesync/skills")
    if rule := _PATH_RULE.fullmatch(path):
        if tree.real(source := f"{_RULESYNC_RULES}/{rule[1]}.md"):
            return _Generator("rulesync writes it", (source,))
        return _cleared_by_rulesync(tree, path, _RULESYNC_RULES)
    if path not in _ROOT_FILES:
        return None
    if tree.inside(_RULESYNC_RULES) and _is_rulesync_target(tree, _ROOT_FILES[path]):
        return _Generator("rulesync writes it", (f"{_RULESYNC_RULES}/",))
    # Ruler marks what it has written, so a file that is there speaks for itself.
    sources = tuple(file for file in tree.inside(".ruler") if is_markdown(file) and file.count("/") == 1)
    return _Generator("Ruler writes it", sources) if sources and path not in tree.entries else None


def _copied_skill(tree: FileTree, name: str) -> _Generator | None:
    for tool in ("Ruler", "rulesync"):
        if tree.real(source := posixpath.join(f".{tool.lower()}/skills", name, "SKILL.md")):
            return _Generator(f"{tool} copies it", (source,))
    lists = (file for file in _SKILL_LISTS if name in _listed_skills(tree, file))
    return next((_Generator(f"{file} lists it as installed") for file in lists), None)


def _listed_skills(tree: FileTree, file: str) -> list[object]:
    try:
        value = json_value(decoded(tree.content(file), "replace"))
    except ValueError:  # Its own tool cannot read it either, and so installs nothing.
        return []
    skills = value.get("skills") if isinstance(value, dict) else None
    return list(skills) if isinstance(skills, dict | list) else []


def _rulesync_settings(tree: FileTree) -> str:
    return _JSON_COMMENT.sub(r"\1", decoded(tree.content(_RULESYNC_SETTINGS), "replace"))


def _is_rulesync_target(tree: FileTree, names: str) -> bool:
    """Return whether rulesync may write for these targets. If its settings name none, it may be told any."""
    targets = _TARGETS.search(_rulesync_settings(tree))
    if targets is None:
        return True
    listed, keys = targets[1] or "", targets[2] or ""
    return '"*"' in listed or bool(re.search(rf'"(?:{names})(?:-\w+|cli)?"', listed + keys))


def _cleared_by_rulesync(tree: FileTree, path: str, sources: str) -> _Generator | None:
    if path in tree.entries or not (tree.inside(sources) and _DELETES.search(_rulesync_settings(tree))):
        return None
    return _Generator(f'{_RULESYNC_SETTINGS} has "delete": true, which clears its folder', (f"{sources}/",))
