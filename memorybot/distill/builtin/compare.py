"""Whether the repository's own writing already says what a lesson says, or the opposite, in the same words."""

import re
from collections.abc import Sequence

from memorybot.knowledge.markdown import HEADING_SEPARATOR
from memorybot.knowledge.paths import file_kind
from memorybot.records import Lesson, Passage, Verdict
from memorybot.wording import opposite_rules, same_words, sentences

_DISTANCES = {"root": 0, "nested": 0, "path_rule": 1, "skill": 1}
_PROHIBITS = re.compile(r"\W*(?:don'?ts?|do not|never)\b\W*", re.IGNORECASE)
# What stands under such words may not hold as it reads, or not everywhere.
_QUALIFIES = re.compile(
    r"\b(?:don'?ts?|not|never|avoid|bad|wrong|forbidden|anti-?patterns?|mistakes|legacy|deprecated|only|except\w*)\b"
    r"|^\W*(?:in|inside|under|on|for|if|unless|when|while|during|before|after)\b|\w/(?!\w+$)|[\u274c\U0001f6ab]",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\*\*([^*]{1,40})(?::\*\*|\*\*:) ")
_EMPHASIS = re.compile(r"^(?:IMPORTANT|CRITICAL|NOTE): | \(see `[^`]+`\)", re.IGNORECASE)
# The fixed wording of habits/commands.py.
_WORKS = re.compile(r"\b(?:[Uu]se|[Rr]un) `([^`]+)`(?: in `([^`]+)/`)?")
_FAILS = re.compile(
    r"\b(?:not|never|don't|avoid|instead of|rather than)(?: run| use)? `[^`]+`|`[^`]+` (?:fails|does not)",
    re.IGNORECASE,
)


def compare(lesson: Lesson, passages: Sequence[Passage]) -> Verdict:
    """Judge by the passage nearest to what an agent loads, of those that state the lesson or its opposite."""
    verdicts = [
        Verdict(relation="covered" if is_covered else "contradicts", passage=passage)
        for passage in passages
        if (is_covered := _covers(passage, lesson)) or _contradicts(passage, lesson)
    ]
    return min(verdicts, key=_precedence, default=Verdict(relation="new"))


def _precedence(verdict: Verdict) -> tuple[int, bool]:
    kind = file_kind(verdict.passage.file) if verdict.passage else ""
    return _DISTANCES.get(kind, 2), verdict.relation != "covered"


def _covers(passage: Passage, lesson: Lesson) -> bool:
    if lesson.kind == "command" and (working := _WORKS.search(lesson.text)):
        text = _without_run(_FAILS.sub("", passage.text))
        command = rf"(?<![\w-]){re.escape(_without_run(working[1]))}(?![\w-]|[:/]\w)"
        return bool(re.search(command, text)) and (working[2] or "") in text
    return any(same_words(lesson.text, statement) for statement in _statements(passage))


def _contradicts(passage: Passage, lesson: Lesson) -> bool:
    # A line that takes its sign from above it cannot be replaced by a whole rule.
    if lesson.kind != "rule" or any(_QUALIFIES.search(title) for title in _titles(passage)):
        return False
    return any(opposite_rules(lesson.text, statement) for statement in _statements(passage))


def _statements(passage: Passage) -> list[str]:
    """Return its sentences as they read under their headings: "use npm", under "Don't", is a prohibition."""
    label = _LABEL.match(passage.text)
    own = [_EMPHASIS.sub("", sentence) for sentence in sentences(passage.text[label.end() if label else 0 :])]
    qualifiers = [title for title in _titles(passage) if _QUALIFIES.search(title)]
    if not qualifiers:
        return own
    if not all(_PROHIBITS.fullmatch(title) for title in qualifiers):
        return []
    return [sentence if _PROHIBITS.match(sentence) else f"never {sentence}" for sentence in own[:1]]


def _titles(passage: Passage) -> list[str]:
    """Return the headings and lead-ins above it, and its own bold label."""
    label = _LABEL.match(passage.text)
    titles = [*passage.heading.split(HEADING_SEPARATOR), *passage.leads, label[1] if label else ""]
    return [title.replace("\u2019", "'") for title in titles]


def _without_run(text: str) -> str:
    """`pnpm run lint` is `pnpm lint`. `bun test` is a test runner of its own, and not the script."""
    return re.sub(r"\b(pnpm|yarn|bun(?! run (?:test|build)(?![\w:-]))) run ", r"\1 ", text)
