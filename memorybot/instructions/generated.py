"""Why another tool would undo an edit, in words for the person whose lesson is left out."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from memorybot.instructions.markdown import Document
from memorybot.instructions.marks import Mark
from memorybot.instructions.paths import is_markdown, matcher
from memorybot.instructions.tree import Tree, folders_above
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


# Ruler puts this above the text of each source. Most of its outputs have no other mark.
_RULER_SOURCE = re.compile(r"(?:<!-- )?Source: ((?:\S+/)?\.ruler/.+?|ruler/.+?)(?: -->)?")
_ATTRIBUTE = re.compile(r"([-!]?)linguist-generated(?:=(\S+))?")
_PATH = re.compile(r"[\w./-]+")
_SOURCES_NAMED = 3


def why_generated(tree: Tree, path: str, document: Document) -> str | None:
    """None if people write the file, or a part of it. It need not exist yet."""
    attributes, is_marked = _attribute(tree, path)
    if attributes and not is_marked:
        return None
    from_ruler = {
        Mark(range(number, number + 1), line): found[1]
        for number, line in enumerate(document.text().split("\n"))
        if (found := _RULER_SOURCE.fullmatch(line.rstrip())) and number not in document.lines_in_code
    }
    configured = configured_source(tree, path)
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
    named = ", ".join(list(dict.fromkeys(sources))[:_SOURCES_NAMED])
    remedy = f"make the change in {named}" if named else "make the change in its source"
    return f"{path} is generated ({mark}), so an edit would be lost; {remedy}"


def in_block(path: str, document: Document, lines: Iterable[int]) -> str | None:
    """None if no other tool's block holds one of these lines."""
    blocks = (block for line in lines for block in document.marks.blocks if line in block.lines)
    return next((_about(path, block) for block in blocks), None)


def changed_block(path: str, before: Document, after: Document) -> str | None:
    """None if each block of another tool is still one, with the same text."""
    kept = Counter(_text_of(after, block) for block in after.marks.blocks)
    for block in before.marks.blocks:
        kept.subtract([text := _text_of(before, block)])
        if kept[text] < 0:
            return _about(path, block)
    return None


def _text_of(document: Document, block: Mark) -> str:
    return document.text(block.lines.start, block.lines.stop).strip()


def _about(path: str, block: Mark) -> str:
    return (
        f'lines {block.lines.start + 1}-{block.lines.stop} of {path} are another tool\'s block ("{block.quote}"), '
        "so an edit would be lost; make the change in that tool's source"
    )


def _sources_in(notice: str, tree: Tree, path: str) -> list[str]:
    """The repository's Markdown files and folders that it names."""
    named = (each.removeprefix("./").rstrip(".") for each in _PATH.findall(notice))
    return [
        each
        for each in named
        if ((each.startswith(".") or "/" in each) and tree.inside(each.rstrip("/")))
        or (is_markdown(each) and tree.real(each) not in (None, path))
    ]


def _attribute(tree: Tree, path: str) -> tuple[str | None, bool]:
    """Where linguist-generated is given, and its value. As in git, the nearest file and its last line decide."""
    for folder in (*folders_above(path), ""):
        file = posixpath.join(folder, ".gitattributes")
        for line in reversed(decoded(tree.content(file), "replace").splitlines()):
            glob, *attributes = line.split() or [""]
            setting = next(filter(None, map(_ATTRIBUTE.fullmatch, reversed(attributes))), None)
            if setting and matcher([glob]).match_file(path.removeprefix(f"{folder}/")):
                return None if setting[1] == "!" else file, not (setting[1] or setting[2] == "false")
    return None, False
