"""Lessons from what agents did in several sessions, found by code."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from memorybot.distill.failed_commands import command_lessons
from memorybot.distill.procedures import skill_lessons
from memorybot.distill.sightings import Sightings, grouped, lesson, sightings
from memorybot.engine.verify import is_safe
from memorybot.instructions.files import Files
from memorybot.records import Digest, Lesson, Search

_ALTERNATIVES = 3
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
    searches = (Sightings(digest, each) for digest in digests for each in digest.searches)
    changes = {(digest.family, file) for digest in digests for file in digest.files}
    editors = Counter(file for _, file in changes)
    found: dict[str, Lesson] = {}
    groups = grouped(searches, _topics)
    for topic, group in sorted(groups.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        searchers = len({each.digest.family for each in group})
        for file, ending_there in sorted(grouped(group, lambda search: [search.file]).items()):
            seen = sightings(each for each in ending_there if (each.digest.family, file) not in changes)
            # A file that is changed as often as it is looked for is simply under work.
            if len(seen) < searchers * _SHARE or editors[file] >= len(seen) or file in found:
                continue
            name = _spelling(topic, file, seen, files)
            text = f"Look for `{name}` in `{file}`."
            if name and is_safe(text):
                reason = f"Agents searched for it in {len(seen)} sessions, and each time went on to read that file."
                found[file] = lesson("pointer", (topic, file), text, reason, seen)
    return list(found.values())


def _topics(search: Search) -> set[str]:
    """`retryPolicy`, `RETRY_POLICY` and `retry.*policy` are one topic. A long list of guesses has none."""
    patterns = re.split(r"\\?\|", search.text)
    plain = (_DECORATION.sub("", re.sub(r"\.[*?+]|\[[-_ ]+\]\??|\\s[*+]?", " ", each)) for each in patterns)
    topics = {_words(each) for each in map(str.strip, plain) if _TOPIC.fullmatch(each)}
    return topics - {""} if len(patterns) <= _ALTERNATIVES else set()


def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()


def _spelling(topic: str, file: str, seen: list[Sightings[Search]], files: Files) -> str:
    """The topic as the file writes it. Empty if it is not there."""
    content = "" if _OBVIOUS.search(file) else files.content(file).decode(errors="replace")
    # One plain word counts only as a whole name that the file declares.
    more = r"\w{0,30}" if " " in topic else ""
    name = rf"\b{more}(?i:{'[-_. ]?'.join(topic.split())}s?){more}\b"
    declaration = rf"\b{_DECLARES} (?:\([^)\n]{{0,200}}\) )?({name})|^[^\w\n]*({name})[\"']? ?[:=]"
    if declared := re.search(declaration, content, re.MULTILINE):
        return declared[1] or declared[2]
    if not more or re.search(rf"^[ \t]*(?:import|from|use)\b.*{name}|{name}\(", content, re.MULTILINE):
        return ""
    searched = " ".join(each.what.text for each in seen).lower()
    return next((each for each in re.findall(name, content) if each.lower() in searched), "")


def find_habits(
    digests: Sequence[Digest], files: Files, until: datetime | None, with_model: bool
) -> list[Lesson]:
    """Return failing commands, and also skills and pointers if a model will choose among them and word them."""
    # A script may repeat a headless run for ever, so neither it nor its subagents are a sighting.
    attended = {each.family for each in digests if each.kind == "interactive"}
    seen = [_as_of(each, until) for each in digests if each.family in attended and each.kind != "headless"]
    unworded = [*skill_lessons(seen, files), *pointer_lessons(seen, files)] if with_model else []
    return [*command_lessons(seen, files), *unworded]


def _as_of(digest: Digest, until: datetime | None) -> Digest:
    if until is None:
        return digest
    turns = tuple(
        turn.but(steps=tuple(step for step in turn.steps if step.at <= until))
        for turn in digest.turns
        if turn.at <= until
    )
    earlier = digest.but(
        turns=turns,
        failures=tuple(each for each in digest.failures if each.at <= until),
        searches=tuple(each for each in digest.searches if each.at <= until),
    )
    # These have no times of their own.
    return earlier if turns else earlier.but(ran=(), files=())
