"""What a line may not hold if it is to go into a file that agents load."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from memorybot.text import CODE_SPAN

MAX_LENGTH = 300
_INVISIBLE_CATEGORIES = ("Cc", "Cf", "Cn", "Co", "Cs", "Zl", "Zp")
# Variation selectors and fillers, which are invisible but not in those categories.
_INVISIBLE = re.compile("[\u034f\u115f\u1160\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
_OUTSIDE_CODE = {
    "HTML": re.compile(r"<[A-Za-z/!?]|&#?\w+;"),
    "an @ import or mention": re.compile(r"(?<!\w)@\S"),
    "a link or image whose target is hidden": re.compile(r"\]\(|\]:"),
    "an unclosed code span": re.compile("`"),
    "Markdown structure": re.compile(r"^(?:[#>|=~_*+-]|\d+[.)] |\[[ xX]\])"),
}
# Redaction cannot tell a password of plain words, and the weekly job publishes with nobody looking.
_SIGNS_IN_WITH = re.compile(
    r"(?m:^)(?>.*?\b(?:(?:log|sign)[ -]?in|unlock|authenticate)\b).*\b(?:with|as|using) "
    r"(?!(?:an?|the|your|our|their|sso|oauth)\b|`?\$|`[^` ]+ [^/]|(?-i:`?[A-Z]+_[A-Z]))",
    re.IGNORECASE,
)
# Claude Code fills these in, or runs them, as it loads a skill, inside code too.
_LIVE_IN_A_SKILL = re.compile(
    r"!`|(?:```|~~~)\s*!|\$(?:ARGUMENTS|\d|\{?CLAUDE_)|^\W*(?:allowed-tools|hooks)\s*:"
)
# Escaped and doubled backticks would make our idea of a code span differ from a renderer's.
_ODD_TICKS = re.compile(r"\\`|``")
_RUNS = re.compile(r"(?<!\S)!`[^`]*|(?:```|~~~)\s*!.*")
_UNSEEN = re.compile(
    r"<!--.*?(?:-->|$)|<[A-Za-z/!?][^>]*|&#?\w+;|(?<!\w)@[\w./~-]+|\]:.*"
    # A link to one of the repository's files changes when its text moves.
    r"|\]\((?!(?!//)[\w./#%@+-]+\))[^)]*"
)


def problem_with(rule: str, max_length: int = MAX_LENGTH) -> str | None:
    """Return why the rule is not safe to write to an instruction file, or None if it is."""
    if not 0 < len(rule) <= max_length:
        return "it is not one short line"
    if _is_invisible(rule):
        return "it holds invisible characters"
    if _RUNS.search(rule) or _ODD_TICKS.search(rule):
        return "it holds syntax that could run a command or hide markup"
    if _SIGNS_IN_WITH.search(rule):
        return "it may hold a login or a password"
    prose = CODE_SPAN.sub("code", rule)
    return next(
        (f"it holds {what}" for what, pattern in _OUTSIDE_CODE.items() if pattern.search(prose)), None
    )


def problem_in_skill(line: str) -> str | None:
    """Return why the line is not safe in a skill or a slash command, or None if it is."""
    return "it holds syntax that a skill would fill in or run" if _LIVE_IN_A_SKILL.search(line) else None


def hidden_in(lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each line with each part of it that a reader would not see, or an agent would load or run."""
    has_plain_code = not any(_ODD_TICKS.search(line) or line.count("`") % 2 for line in lines)
    for line in lines:
        words = filter(_is_invisible, re.findall(r"[^ \t]+", line))
        prose = CODE_SPAN.split(line) if has_plain_code else [line]
        unseen = (part for stretch in prose for part in _UNSEEN.findall(stretch))
        yield from ((line, part) for part in (*words, *_RUNS.findall(line), *unseen))


def _is_invisible(text: str) -> bool:
    return bool(_INVISIBLE.search(text)) or any(
        unicodedata.category(character) in _INVISIBLE_CATEGORIES for character in text
    )
