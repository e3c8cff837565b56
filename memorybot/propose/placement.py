"""Chooses the heading for a new rule, and matches the rule's punctuation to its neighbours'."""

import re

from memorybot.knowledge.markdown import Document, Section
from memorybot.wording import terms

_NEW_HEADING = "Conventions"
# A longer or deeper title is about something narrower than the topic that it happens to name.
_MAX_LEVEL = 3
_MAX_TITLE_TERMS = 4

# What a rule mentions, then the titles to look for, best first.
_TOPICS = (
    (r"prs?|pull requests?", r"prs?|pull requests?", r"github|git workflow|contributing|reviews?", r"^git$"),
    (
        r"commit\w*|branch\w*|push\w*|rebas\w+|squash\w*|git",
        r"^git$|git workflow|version control",
        r"commits?",
    ),
    (
        r"releases?|publish\w*|change(?:set|log)s?|deploy\w*",
        r"releas\w+|publishing|change(?:set|log)s?|deploy\w*",
    ),
    (r"tests?|testing|e2e|mocks?|fixtures?|pytest", r"^testing$|^tests$", r"tests?|testing"),
    (r"docs?|documentation|readme", r"docs|documentation"),
    (r"migrations?|database|sql|schema", r"migrations?|database"),
    (
        r"dependenc\w+|p?npm|yarn|pip|uv|lockfile",
        r"dependencies|package manage\w+",
        r"tooling|commands|set-?up",
    ),
    (r"lint\w*|format\w*", r"lint\w*|formatting", r"style|code quality"),
    (r"imports?|comments?|naming|types?|exports?|log\w*|docstrings?", r"style|coding \w+"),
    (r"secrets?|credentials?", r"security|secrets"),
)
_CAPTIVE = re.compile(
    r"\A\W*(?:don'?ts?|do not|never|avoid|examples?)\W*$|\b(?:never|not|don't|avoid|examples?|includes?|are)\b.*:\W*\Z",
    re.IGNORECASE | re.MULTILINE,
)
_GENERAL = (
    r"^(?:general |project |development |important )?(?:rules|conventions|guidelines|notes)$",
    r"^workflow$",
)


def fitting_sections(document: Document) -> list[Section]:
    """Not those where a rule would read as one more example, or one more thing never to do."""
    return [section for section in document.open_sections() if not _CAPTIVE.search(_lead_in(section))]


def _lead_in(section: Section) -> str:
    """The title, and the sentence that introduces the section's closing list."""
    if [block.type for block in section.blocks[-2:]] != ["paragraph", "bullet_list"]:
        return section.title
    return f"{section.title}\n{section.blocks[-2].children[0].content[-200:]}"


def choose_heading(rule: str, document: Document) -> str:
    sections = [section for section in fitting_sections(document) if section.level <= _MAX_LEVEL]
    for pattern in (*_topic_titles(rule), *_GENERAL):
        named = [each for each in sections if re.search(rf"\b(?:{pattern})\b", each.title, re.IGNORECASE)]
        if fitting := [each for each in named if len(terms(each.title)) <= _MAX_TITLE_TERMS]:
            return min(fitting, key=_narrowness).path
    only = document.sections[-1]
    is_one_list = len(document.sections) <= 2 and only.blocks and only.blocks[-1].type == "bullet_list"
    if is_one_list and not _CAPTIVE.search(_lead_in(only)):
        return only.path
    return _NEW_HEADING


def _topic_titles(rule: str) -> list[str]:
    """Of the topic that the rule mentions first."""
    mentions = ((re.search(rf"\b(?:{words})\b", rule, re.IGNORECASE), titles) for words, *titles in _TOPICS)
    return min(((match.start(), titles) for match, titles in mentions if match), default=(0, []))[1]


def _narrowness(section: Section) -> tuple[int, int]:
    return section.level, len(terms(section.title))


def in_style(rule: str, document: Document, heading: str) -> str:
    """Drops the full stop where the list that it joins has none."""
    items = [
        node.children[0].children[0].content
        for section, node in document.nodes("list_item")
        if section.path == heading and node.children and node.children[0].type == "paragraph"
    ]
    bare = items and 2 * sum(item.endswith(".") for item in items) < len(items)
    return rule.removesuffix(".") if bare and ". " not in rule else rule
