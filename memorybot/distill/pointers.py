"""Finds a name that agents keep searching for, and the file in which they find it."""

import re
from collections import Counter
from collections.abc import Sequence

from memorybot.distill.habit_counts import Sighting, grouped, habit_lesson, recurring
from memorybot.engine.verify import is_safe
from memorybot.instructions.files import Files
from memorybot.records import Digest, Lesson, Search
from memorybot.text import decoded

_MOST_ALTERNATIVES = 3
# Of the sessions that search for a topic, so many must go on to the same file.
_SHARE = 2 / 3
_DECLARES = r"(?:class|const|def|enum|fn|func|function|interface|struct|trait|type)"
_DECORATION = re.compile(rf"\\[bB]|\\?\(.*|^[\^*/]+|[$*=: ]{{1,40}}$|\b{_DECLARES} ")
_TOPIC = re.compile(r"[A-Za-z][\w.-]*(?: [\w-]+){0,2}")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# Agents open these whatever they are looking for.
_OBVIOUS = re.compile(
    r"(?:^|/)(?:(?:readme|claude|agents|changelog)\.md|package\.json|\w+\.lock|(?:cargo|pyproject)\.toml|go\.mod)$"
    r"|(?:^|[/._])(?:tests?|spec)[/._]",
    re.IGNORECASE,
)


def pointer_lessons(digests: Sequence[Digest], files: Files) -> list[Lesson]:
    """Return at most one lesson for each file, about the topic that is searched for most."""
    groups = grouped((Sighting(digest, search) for digest in digests for search in digest.searches), _topics)
    changes = {(digest.family, file) for digest in digests for file in digest.files}
    editors = Counter(file for _, file in changes)
    lessons: dict[str, Lesson] = {}
    for topic, group in sorted(groups.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        searchers = len({sighting.family for sighting in group})
        for file, ending_there in sorted(grouped(group, lambda search: [search.file]).items()):
            seen = recurring(sighting for sighting in ending_there if (sighting.family, file) not in changes)
            # A file that is changed as often as it is looked for is simply under work.
            if len(seen) < searchers * _SHARE or editors[file] >= len(seen) or file in lessons:
                continue
            name = _spelling(topic, file, seen, files)
            text = f"Look for `{name}` in `{file}`."
            if name and is_safe(text):
                reason = f"Agents searched for it in {len(seen)} sessions, and each time went on to read that file."
                lessons[file] = habit_lesson("pointer", (topic, file), text, reason, seen)
    return list(lessons.values())


def _topics(search: Search) -> set[str]:
    """Return one topic for `retryPolicy`, `RETRY_POLICY` and `retry.*policy`, and none for a list of guesses."""
    patterns = re.split(r"\\?\|", search.text)
    if len(patterns) > _MOST_ALTERNATIVES:
        return set()
    spaced = (re.sub(r"\.[*?+]|\[[-_ ]+\]\??|\\s[*+]?", " ", pattern) for pattern in patterns)
    names = (_DECORATION.sub("", text).strip() for text in spaced)
    return {" ".join(_WORD.findall(name)).lower() for name in names if _TOPIC.fullmatch(name)}


def _spelling(topic: str, file: str, seen: list[Sighting[Search]], files: Files) -> str:
    """Return the topic as the file writes it, or "" if it is not there."""
    content = "" if _OBVIOUS.search(file) else decoded(files.content(file), "replace")
    # One plain word counts only as a whole name that the file declares.
    more = r"\w{0,30}" if " " in topic else ""
    name = rf"\b{more}(?i:{'[-_. ]?'.join(topic.split())}s?){more}\b"
    declaration = rf"\b{_DECLARES} (?:\([^)\n]{{0,200}}\) )?({name})|^[^\w\n]*({name})[\"']? ?[:=]"
    if declared := re.search(declaration, content, re.MULTILINE):
        return declared[1] or declared[2]
    if not more or re.search(rf"^[ \t]*(?:import|from|use)\b.*{name}|{name}\(", content, re.MULTILINE):
        return ""
    searched = " ".join(sighting.what.text for sighting in seen).lower()
    return next((spelling for spelling in re.findall(name, content) if spelling.lower() in searched), "")
