"""Makes typed words fit for a file, without changing what they say."""

import re
from collections.abc import Callable

from memorybot.distill.builtin.lexicon import SWEARING
from memorybot.text import CODE_SPAN, one_line

_APOSTROPHE = re.compile(r"\b(don|doesn|didn|can|shouldn|isn|won)t\b", re.IGNORECASE)
_SWEARING = re.compile(rf"\b{SWEARING}\b ?", re.IGNORECASE)
_DECORATION = re.compile("[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]|\\*\\*|(?<!\\S)[:;]-?[)(DP](?!\\S)")
_EMPHASIS = re.compile(r"\b(?:ALWAYS|NEVER|ONLY|NOT|DO|DON'T|MUST|ALL|ANY|EVER|EVERY|BEFORE|AFTER)\b(?!-)")
_ACRONYM = re.compile(r"(?<![\w./-])(?<!gh )(?<!npm )(pr|ci|api|cli|url)(s?)(?![\w/-]|\.\w)")
# Mentions, tags and anything that Markdown would read as emphasis are safe inside a code span.
_LITERAL = re.compile(r"(?<![^\s(])(?:@[\w./-]*[\w/]|[\w./-]*(?:<\w[^\s<>]*>|\*|__)[\w./*-]*(?<!\.))")


def _outside_code(text: str, change: Callable[[str], str]) -> str:
    parts = re.split(f"({CODE_SPAN.pattern})", text)
    return "".join(part if index % 2 else change(part) for index, part in enumerate(parts))


def normalise(sentence: str) -> str:
    """The sentence without temper, decoration or final punctuation, ready to be parsed."""

    def clean(prose: str) -> str:
        prose = _APOSTROPHE.sub(r"\1't", prose.replace("\u2019", "'"))
        prose = re.sub(r"(?<!\S)([*_])(\w+)\1(?!\w)", r"\2", _DECORATION.sub("", prose))
        return _SWEARING.sub("", prose)

    if sentence.isupper():
        sentence = _outside_code(sentence, str.lower)
    return one_line(_outside_code(sentence, clean)).rstrip(" .!?,;:")


def tidy(rule: str) -> str:
    def polish(prose: str) -> str:
        prose = _EMPHASIS.sub(lambda match: match[0].lower(), prose)
        prose = _ACRONYM.sub(lambda match: match[1].upper() + match[2], prose)
        return _LITERAL.sub(_as_code, re.sub(r"(?<!\S)i(?=[ '])", "I", prose))

    rule = _outside_code(re.sub(r"(?<=[\w`]) (?:again$|here(?=,|$))|,(?= when )", "", rule), polish)
    first = rule.split(" ", 1)[0]
    return (rule[0].upper() + rule[1:] if re.fullmatch(r"[a-z']+[:,]?", first) else rule) + "."


def _as_code(match: re.Match[str]) -> str:
    """Claude Code's `@src/app.py` names a file; `@scope/name` names a package."""
    names_file = re.search(r"\.\w{1,4}$|/$", match[0])
    return f"`{match[0].removeprefix('@') if names_file else match[0]}`"
