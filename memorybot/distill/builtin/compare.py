"""Whether the repository's own writing already says what a lesson says, or the opposite."""

import re
from collections import defaultdict
from collections.abc import Sequence

from memorybot.distill.builtin.gist import (
    PATH,
    POINTING,
    Gist,
    canonical,
    commands_in,
    gist,
    holds,
    in_common_words,
)
from memorybot.distill.builtin.lexicon import pattern
from memorybot.knowledge.markdown import last_title
from memorybot.knowledge.paths import file_kind
from memorybot.records import Lesson, Passage, Verdict
from memorybot.text import CODE_SPAN
from memorybot.wording import (
    agree,
    choices,
    opposite_rules,
    overrules,
    sentences,
    terms,
    with_choice_swapped,
    without_reason,
    wording,
)

# A long sentence can hold a short rule's words by chance.
_MIN_SHARE_OF_SENTENCE = 0.25
_DISTANCES = {"root": 0, "nested": 0, "path_rule": 1, "skill": 1}
_FAILS = pattern(
    r"\b(?:not|never|don't|avoid|instead of|rather than)(?: run| use)? `[^`]+`|`[^`]+` (?:fails|does not)"
)
_WORKS = pattern(r"(?<!not )(?<!never )(?<!n't )\b(?:use|run) `([^`]+)`")
_NARROWING = terms("force empty unsigned large broken")
# What is listed under "Don't" reads like a request for it.
_LISTS_FAULTS = pattern(
    r"^\W*(?:don'?ts?|do not|never|avoid|bad|wrong)\W*$|anti-?patterns|to avoid|not to do"
)


def compare(lesson: Lesson, passages: Sequence[Passage]) -> Verdict:
    ranked = sorted(passages, key=_distance)
    if lesson.procedure:
        covering = _lists_the_steps(lesson.procedure.steps, ranked)
    else:
        covers = {"command": _gives_the_command, "pointer": _names_the_file}.get(lesson.kind, _states)
        covering = next((passage for passage in ranked if covers(passage, lesson.text)), None)
    found = (_contradiction(each, lesson.text) for each in ranked if lesson.kind == "rule")
    opposing = next(filter(None, found), None)
    # What agents are told outweighs a doc that agrees with the lesson.
    if opposing and opposing.passage and (not covering or _distance(opposing.passage) < _distance(covering)):
        return opposing
    return Verdict(relation="covered", passage=covering) if covering else Verdict(relation="new")


def _distance(passage: Passage) -> int:
    """How far it is from what an agent reads."""
    return _DISTANCES.get(file_kind(passage.file), 2)


def _contradiction(passage: Passage, rule: str) -> Verdict | None:
    if _LISTS_FAULTS.search(last_title(passage.heading)):
        return None
    # A file for one folder or task may hold exceptions to a general ban.
    is_general = file_kind(passage.file) not in ("nested", "path_rule", "skill", "skill_part")
    for sentence in sentences(passage.text):
        is_opposite = opposite_rules(rule, sentence)
        if not (is_opposite or is_general):
            continue
        if overrules(rule, sentence):
            return Verdict(relation="contradicts", passage=passage)
        if with_choice_swapped(rule, sentence) or is_opposite:
            return Verdict(relation="contradicts", passage=passage)
    return None


def _states(passage: Passage, rule: str) -> bool:
    ours, asked = gist(rule), wording(in_common_words(without_reason(rule)))
    size = len(terms(re.sub(r"\b\w+://\S+", "", rule)))
    for sentence in dict.fromkeys([*sentences(passage.text), passage.text]):
        plain = in_common_words(without_reason(sentence))
        theirs = wording(plain)
        is_alike = agree(asked, theirs) and not opposite_rules(rule, sentence)
        is_dense = size >= _MIN_SHARE_OF_SENTENCE * len(theirs.terms)
        if is_alike and is_dense and _bans_alike(ours, plain) and _asks_the_same(ours, plain, passage):
            return True
    return False


def _bans_alike(ours: Gist, sentence: str) -> bool:
    """ "Never force push to main" does not say "never push to main"."""
    theirs = wording(sentence)
    if ours.turned_down & theirs.terms and not ours.turned_down & set(theirs.forbidden):
        return False
    if not ours.action.forbidden:
        return True
    if any(f"{command} -" in canonical(sentence) for command in ours.commands):
        return False
    shared = [index for index, term in enumerate(theirs.forbidden) if term in ours.action.forbidden]
    return bool(shared) and not (set(theirs.forbidden[: shared[-1]]) - ours.action.terms) & _NARROWING


def _asks_the_same(ours: Gist, sentence: str, passage: Passage) -> bool:
    if not all(holds(sentence, command) for command in ours.commands):
        return False
    theirs = wording(sentence)
    title = wording(in_common_words(last_title(passage.heading)))
    missing = ours.needs - theirs.words - title.terms
    exact = choices(ours.action) | terms(" ".join(ours.action.code))
    forgiven = len(ours.needs) >= 6 and not missing & exact
    if not ours.needs & theirs.terms or len(missing) > forgiven:
        return False
    # Headings and a skill's name supply the occasion: "Include a changeset", under "Pull requests".
    around = theirs.words | terms(in_common_words(f"{passage.heading} {passage.file}"))
    return len(ours.occasion - around) <= len(ours.occasion) // 3


def _gives_the_command(passage: Passage, lesson: str) -> bool:
    """Where the remedy is to leave something out, naming the command that fails says nothing."""
    if working := _WORKS.search(lesson):
        return holds(_FAILS.sub("", passage.text), canonical(working[1]))
    return _states(passage, lesson)


def _names_the_file(passage: Passage, lesson: str) -> bool:
    paths = PATH.findall(" ".join(CODE_SPAN.findall(lesson)) or lesson)
    if not paths:
        return _states(passage, lesson)
    path = max(paths, key=lambda each: ("/" in each, len(each)))
    purpose = terms(lesson.replace(path, "")) - POINTING
    said = terms(f"{passage.heading} {passage.text}")
    return path.rstrip("/") in passage.text and 2 * len(purpose & said) >= len(purpose)


def _lists_the_steps(steps: Sequence[str], passages: Sequence[Passage]) -> Passage | None:
    """The first passage of a file that has most of them."""
    by_file: dict[str, dict[str, Passage]] = defaultdict(dict)
    for step in steps:
        commands = commands_in(step) or tuple(span.strip("`") for span in CODE_SPAN.findall(step))
        for passage in passages:
            if holds(passage.text, _stem_of(commands[0])) if commands else _states(passage, step):
                by_file[passage.file].setdefault(step, passage)
    listed = next((each for each in by_file.values() if 2 * len(each) > len(set(steps))), {})
    return min(listed.values(), key=lambda each: each.line, default=None)


def _stem_of(command: str) -> str:
    """Without the options and placeholders, which each writer gives in their own way."""
    return re.split(r" [-<\"'$]", command, maxsplit=1)[0]
