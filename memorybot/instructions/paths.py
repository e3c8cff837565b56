"""Globs that users write, read as git reads `.gitignore`."""

import re
from collections.abc import Iterable
from typing import Literal

from pathspec import GitIgnoreSpec

# A "skill" is a SKILL.md, and a "skill_part" any other file beside one. A "guide" is a README or CONTRIBUTING.
FileKind = Literal["root", "nested", "path_rule", "skill", "skill_part", "guide", "doc", "other"]

_INSTRUCTIONS = (
    r"(?:(?:\.claude/)?claude|claude\.local|agents|agents\.override|gemini|\.github/copilot-instructions)\.md"
    r"|\.(?:cursor|cline|windsurf)?rules"
)
_FORMS: dict[FileKind, str] = {
    "skill": r"(?:.*/)?skill\.md",
    "path_rule": r"(?>(?:.*?/)??\.(?:(?:claude|cursor|windsurf)/|cline)rules/).+\.mdc?"
    r"|(?>(?:.*?/)??\.github/instructions/).+\.instructions\.md",
    "root": _INSTRUCTIONS,
    "nested": rf".*/(?:{_INSTRUCTIONS})",
    "skill_part": r"(?:.*/)?\.\w+/skills/.+",
    "guide": r"(?:.*/)?(?:readme|contributing)[^/]*",
    "doc": r"(?:.*/)?docs?/.+",
}
_PATTERNS = {kind: re.compile(form, re.IGNORECASE) for kind, form in _FORMS.items()}
_MARKDOWN = re.compile(r"\.(?:md|mdc|markdown)$", re.IGNORECASE)
_VENDORED = re.compile(r"(?:^|/)(?:node_modules|vendor|third_party|testdata)/")
# Windows drops a name's last dots and spaces, and knows `.git` as `git~1` too.
_BAD_PART = re.compile(r"(?:\.git|git~1)?[. ]*|[^\\:]*[\\:].*", re.IGNORECASE)


def file_kind(path: str) -> FileKind:
    """A file that agents load only through an import or a symlink is known by its own name, not by that."""
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.fullmatch(path)), "other")


def is_for_agents(path: str) -> bool:
    """Whether its name alone makes some agent load it."""
    return file_kind(path) in ("root", "nested", "path_rule", "skill")


def is_skill(path: str) -> bool:
    return bool(_PATTERNS["skill"].fullmatch(path))


def is_command(path: str) -> bool:
    """Whether it is one of Claude Code's slash commands, which it loads as it does a skill."""
    return path.startswith(".claude/commands/") and path.endswith(".md")


def is_markdown(path: str) -> bool:
    return bool(_MARKDOWN.search(path))


def is_vendored(path: str) -> bool:
    return bool(_VENDORED.search(path))


def is_safe_path(path: str) -> bool:
    """Whether every system takes it for a place in the work tree."""
    return path.isprintable() and not any(map(_BAD_PART.fullmatch, path.split("/")))


def is_editable(path: str) -> bool:
    """Whether a rule could be written there, if agents load it."""
    return is_safe_path(path) and (is_markdown(path) or is_for_agents(path))


def slug(text: str) -> str:
    """A name for a file, which is empty if the text has no ASCII letter or digit."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:64].rstrip("-")


_MAX_LENGTH = 1000
_MAX_DEEP_WILDCARDS = 4
# In pathspec's expression for a glob: a star, and what stands between it and the next one in the same name.
_BETWEEN_STARS = re.compile(
    r"\[\^/\]\*((?:\\.|\[\^?+\]?+(?:\\.|[^\]\\]){0,200}+\]|[^\\/(\[]){0,200}?)(?=\[\^/\]\*)"
)


def _is_glob(glob: str) -> bool:
    """Each `**` multiplies the ways to try a path."""
    if len(glob) > _MAX_LENGTH or glob.split("/").count("**") > _MAX_DEEP_WILDCARDS:
        return False
    try:
        GitIgnoreSpec.from_lines([glob])
    except (ValueError, re.error):
        return False
    return True


def matcher(globs: Iterable[str]) -> GitIgnoreSpec:
    """What is no glob matches nothing."""
    patterns = list(GitIgnoreSpec.from_lines(filter(_is_glob, globs)).patterns)
    for each in patterns:
        if each.regex:
            # As in fnmatch, the first fit after a star will do. Trying all takes exponential time.
            each.regex = re.compile(_BETWEEN_STARS.sub(r"(?>[^/]*?\1)", each.regex.pattern))
    return GitIgnoreSpec(patterns)
