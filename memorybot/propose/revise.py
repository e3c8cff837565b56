"""Changes to a written line that need no model."""

import re

from memorybot.wording import opposite_rules, sentences, terms, wording

_STRESSED = re.compile(r"\W*(?:important|critical|warning)\b", re.IGNORECASE)
# "**Tests:** run them with tox" keeps its label.
_LABEL = re.compile(r"\*\*[^*]{1,40}(?::\*\*|\*\*:) ")
_AT_A_GATE = re.compile(r"\b(?:commit\w*|push\w*|merg\w+|prs?|pull requests?|change(?:set|log)s?)\b", re.I)
_ABOUT_A_TOOL = re.compile(r"\b(?:run|runs|running|edit\w*|install\w*|p?npm|yarn|pip|git|gh)\b", re.I)


def corrected(passage: str, rule: str) -> str:
    """The rule takes the place of the one sentence that it contradicts, and the others stay."""
    label = match[0] if (match := _LABEL.match(passage)) else ""
    parts = sentences(passage.removeprefix(label))
    wrong = max(parts, key=lambda each: (opposite_rules(rule, each), len(terms(rule) & terms(each))))
    return label + " ".join(rule if each == wrong else each for each in parts)


def sharpened(passage: str) -> str:
    """Empty if it is stressed already."""
    return "" if _STRESSED.match(passage) else f"IMPORTANT: {passage}"


def enforcement(rule: str) -> str:
    if _AT_A_GATE.search(rule):
        check = "a git hook or a CI check"
    elif _ABOUT_A_TOOL.search(rule):
        check = "an agent hook that refuses the call" if wording(rule).forbidden else "an agent hook"
    else:
        check = "a lint rule"
    return f"Wording can only do so much: {check} would enforce it."
