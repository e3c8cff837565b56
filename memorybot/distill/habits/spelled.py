"""The same steps, spelled out by people in several sessions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memorybot.distill.habits.naming import shared_words
from memorybot.distill.habits.repeated import STEPS
from memorybot.distill.habits.routine import is_loop_step, is_order
from memorybot.distill.habits.sightings import Seen, sightings
from memorybot.distill.habits.templates import VERSION
from memorybot.records import REPEATED, Digest, Turn
from memorybot.shell import CUT
from memorybot.text import CODE_SPAN, one_line
from memorybot.wording import agree, sentences, terms, wording

_NUMBER = re.compile(r"(?:^|(?<=\s))(?:step |\()?(\d{1,2})[.):]\s+", re.IGNORECASE)
_BULLET = re.compile(r"^[-*] +", re.MULTILINE)
_IN_ORDER = re.compile(r"\b(?:steps|in (?:this )?order|procedure|checklist)\b", re.IGNORECASE)
_SEQUENCE = re.compile(
    r"(?:^|[,;.:!\n]\s*(?:and )?|\s+and |\s+(?=first\b|then\b))"
    r"(?:first(?:ly)?|second(?:ly)?|third(?:ly)?|then|next|after that|afterwards|finally|last(?:ly)?)\b[,:]?\s+"
    r"(?:(?:finally|you|we),? )?",
    re.IGNORECASE,
)
_DETAIL = re.compile(r"[\w./-]*\w")
_LONGEST_STEP = 250
_LONGEST_REST = 400
_MOST_STEPS = 15


@dataclass(frozen=True)
class Recipe:
    """`request` is what was said around the steps."""

    seen: Seen[Turn]
    request: str
    steps: list[str]


@dataclass(frozen=True)
class Spelled:
    words: list[str]
    steps: list[str]
    turns: list[Seen[Turn]]


def spelled_out(digests: Sequence[Digest]) -> Iterator[Spelled]:
    turns = (Seen(digest, turn) for digest in digests for turn in digest.turns)
    recipes = sorted(
        filter(None, map(_recipe, turns)), key=lambda each: (each.seen.what.at, each.seen.what.key)
    )
    left = {each.seen.what.key: each for each in recipes}
    for recipe in recipes:
        if recipe.seen.what.key not in left:
            continue
        alike = [each for each in left.values() if _is_alike(recipe, each)]
        if seen := sightings(each.seen for each in alike):
            group = [left[each.what.key] for each in seen]
            left = {key: each for key, each in left.items() if each not in alike}
            if found := _spelled(group):
                yield found


def _recipe(seen: Seen[Turn]) -> Recipe | None:
    text = seen.what.text
    if CUT in text or "```" in text:
        return None
    lead, *items = _numbered(text) or _bulleted(text) or _SEQUENCE.split(text)
    if not STEPS <= len(items) <= _MOST_STEPS:
        return None
    last, *after = sentences(items[-1].partition("\n")[0]) or [""]
    rest = " ".join([lead, *after, items[-1].partition("\n")[2]])
    steps = [re.sub(r"[,;]? and$|[,;.]$", "", one_line(each)) for each in (*items[:-1], last)]
    if len(rest) > _LONGEST_REST or not all(0 < len(each) <= _LONGEST_STEP for each in steps):
        return None
    orders = [each for each in steps if is_order(each)]
    # A list of findings, questions or answers is no procedure.
    return Recipe(seen, rest, steps) if 2 * len(orders) > len(steps) else None


def _numbered(text: str) -> list[str]:
    """What comes before the list, and then its items."""
    marks: list[re.Match[str]] = []
    for found in _NUMBER.finditer(text):
        if int(found[1]) == len(marks) + 1:
            marks.append(found)
    starts, ends = [0, *(each.end() for each in marks)], [*(each.start() for each in marks), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)] if len(marks) >= STEPS else []


def _bulleted(text: str) -> list[str]:
    parts = _BULLET.split(text)
    return parts if len(parts) > STEPS and _IN_ORDER.search(parts[0]) else []


def _is_same_step(one: str, other: str) -> bool:
    ours, theirs = ({term for term in terms(each) - {"run"} if term.isalpha()} for each in (one, other))
    shared = len(ours & theirs)
    is_close = (
        shared and 2 * shared >= min(len(ours), len(theirs)) and 4 * shared >= max(len(ours), len(theirs))
    )
    return bool(is_close) and agree(wording(one), wording(other))


def _aligned(ours: Recipe, theirs: Recipe) -> dict[int, str]:
    """Their wording of each of our steps that they have too, in the same order."""
    found = {}
    start = 0
    for index, step in enumerate(ours.steps):
        later = range(start, len(theirs.steps))
        if (
            place := next((each for each in later if _is_same_step(step, theirs.steps[each])), None)
        ) is not None:
            found[index], start = theirs.steps[place], place + 1
    return found


def _is_alike(ours: Recipe, theirs: Recipe) -> bool:
    shared = len(_aligned(ours, theirs))
    return shared >= STEPS and 3 * shared >= 2 * max(len(ours.steps), len(theirs.steps))


def _spelled(group: list[Recipe]) -> Spelled | None:
    """In the words of whoever came closest to the others, the latest of them if several did."""
    model = max(reversed(group), key=lambda ours: sum(len(_aligned(ours, each)) for each in group))
    others = [_aligned(model, each) for each in group if each is not model]
    steps = [
        _generalised(step, wordings)
        for index, step in enumerate(model.steps)
        if (wordings := [each[index] for each in others if index in each])
    ]
    special = [each for each in steps if not is_loop_step(each)]
    first = group[:REPEATED]
    words = shared_words([each.request for each in first]) or shared_words([each.steps[0] for each in first])
    if not words or len(steps) < STEPS or len(special) < max(2, len(steps) / 2):
        return None
    return Spelled(words, steps, [each.seen for each in group])


def _generalised(step: str, wordings: list[str]) -> str:
    """A version, or a word in code that nobody else used, belonged to that day."""
    known = {word for each in wordings for word in _DETAIL.findall(each)}
    has_code = any(CODE_SPAN.search(each) for each in wordings)

    def detail(found: re.Match[str]) -> str:
        word = found[0]
        is_code = step.count("`", 0, found.start()) % 2
        if word in known or word.startswith("-"):
            return word
        if VERSION.search(word):
            general = VERSION.sub("<version>", word)
        elif word.isdecimal():
            general = "<number>"
        elif is_code and has_code and step[found.start() - 1] in " =" and _only_differs(step, word, wordings):
            general = "<name>"
        else:
            return word
        return general if is_code else f"`{general}`"

    general = _DETAIL.sub(detail, step)
    return f"{general[0].upper()}{general[1:]}{'' if general[-1] in '.!' else '.'}"


def _only_differs(step: str, word: str, wordings: list[str]) -> bool:
    """Whether someone else gave the same command with another word in this one's place."""
    span = next((each for each in CODE_SPAN.findall(step) if word in each), "")
    before, _, after = span.rpartition(word)
    pattern = re.compile(rf"{re.escape(before)}[^\s`]+{re.escape(after)}")
    return any(map(pattern.search, wordings))
