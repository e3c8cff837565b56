"""Whether one rule bans what another asks for. A wrong yes deletes a good rule, so doubt means no."""

import re

from memorybot.wording.clauses import Clause, Phrase, clauses
from memorybot.wording.rivals import purposes
from memorybot.wording.words import terms, without_reason, wording

_SCOPE = re.compile(r"(?:for|when|whenever|before|after) ", re.I)
# After "add" or "write" these say how to do a thing, not whether to: "write comments in English".
_SCOPE_OF_A_PRACTICE = re.compile(r"(?:in|on) ", re.I)
# Whoever wrote "use tabs for Makefiles" meant an exception.
_SPECIAL_CASE = re.compile(
    r"[`/]|\w\.\w| [A-Z](?!Rs?\b)|\b(?:legacy|old|older|existing|generated|vendored|external|third.party"
    r"|necessary|needed|required|appropriate|asked|requested|complex|tricky|non|public|exported)\b"
)
# An explanation or a link would still be about the old choice.
_COMMENTARY = re.compile(r"[;(\[]|\s[-\u2013\u2014]+\s")
_EVERYWHERE = terms("everything everywhere project repo codebase code new")


def bans_just_that(rule: str, other: str) -> bool:
    """The rule bans all that the other says, and little else, so that neither is an exception."""
    if not (asked := _banned(rule, other)) or not _is_all_of(asked, other, rule):
        return False
    return asked.terms <= terms(rule) | _unlimiting(rule)


def overrules(rule: str, written: str) -> bool:
    """The rule bans all that is written, and maybe more. The other way round, it would be an exception."""
    asked = _banned(rule, written)
    return asked is not None and _is_all_of(asked, written, rule)


def with_choice_swapped(rule: str, written: str) -> str | None:
    """A sentence that asks for several things, with the one that the rule turns down replaced."""
    asked = _banned(rule, written)
    wanted = [each for each in clauses(rule) if not each.bans]
    if asked is None or asked.verb != "use" or len(wanted) != 1 or wanted[0].verb != "use":
        return None
    parts = clauses(written)
    # In "use tox for lint, types and docs", docs is a purpose and no choice.
    is_purpose = not asked.limits and any(each.limits for each in parts[: parts.index(asked)])
    if is_purpose or _COMMENTARY.search(written) or without_reason(written) != written:
        return None
    old, new = asked.thing, wanted[0].thing
    is_like_for_like = any(each.bans and each.thing.terms == old.terms for each in clauses(rule))
    # A second mention, as in "jest and ts-jest", would be left dangling.
    is_alone = written.lower().count(old.text.strip("`").lower()) == 1
    if not is_like_for_like or not is_alone or new.terms <= terms(written):
        return None
    return written.replace(old.text, new.text)


def _banned(rule: str, other: str) -> Clause | None:
    """The clause of the other that the rule bans."""
    if not terms(other).intersection(wording(rule).forbidden):
        return None
    ours, theirs = clauses(rule), clauses(other)
    # "For the site, use yarn" opens with its scope, and prose opens with its subject.
    if not ours or not theirs or not (ours[0].bans or ours[0].verb or ours[0].firm):
        return None
    first = theirs[0]
    for ban in (each for each in ours if each.bans):
        is_an_order = first.verb or first.firm or (first.thing.terms and not ban.verb)
        for asked in _requests(theirs) if is_an_order else ():
            if _is_the_thing(ban, asked, rule) and _reaches(ban, asked, rule):
                return asked
    return None


def _requests(parts: tuple[Clause, ...]) -> list[Clause]:
    """In "never use eval, exec and pickle", the ban runs on."""
    return [
        each
        for index, each in enumerate(parts)
        if not each.bans and (each.verb or each.firm or not any(part.bans for part in parts[:index]))
    ]


def _is_the_thing(ban: Clause, asked: Clause, rule: str) -> bool:
    # "Don't add helpers" leaves "use helpers" standing.
    if (ban.verb == "make" and asked.verb != "make") or not ban.thing.extent <= asked.thing.extent:
        return False
    if not ban.thing.terms or not ban.thing.terms <= asked.thing.terms:
        return False
    # A verb's object may come later: "never rebase; merge main into feature branches".
    given = terms(rule) if not ban.verb and not asked.verb else ban.thing.terms
    wanted = (each.thing.terms for each in clauses(rule) if not each.bans)
    return asked.thing.terms <= given | purposes(wording(rule)) and asked.thing.terms not in wanted


def _reaches(ban: Clause, asked: Clause, rule: str) -> bool:
    """Whether the ban holds wherever the thing is asked for."""
    free = _unlimiting(rule)
    for limit in ban.limits:
        is_shared = any(limit.terms == each.terms and limit.extent <= each.extent for each in asked.limits)
        if not is_shared and not (limit.terms and limit.terms <= free):
            return False
    # "Use pnpm in CI, not yarn" bans yarn only there.
    others = (limit for each in clauses(rule) if each is not ban for limit in each.limits)
    if not all(limit.terms <= asked.terms | free for limit in others):
        return False
    return all(each.terms <= terms(rule) | free or _is_plain_scope(each, asked) for each in asked.limits)


def _unlimiting(rule: str) -> frozenset[str]:
    return _EVERYWHERE | purposes(wording(rule))


def _is_plain_scope(limit: Phrase, asked: Clause) -> bool:
    is_scope = _SCOPE.match(limit.text) or (asked.verb != "make" and _SCOPE_OF_A_PRACTICE.match(limit.text))
    return bool(is_scope) and len(limit.terms) <= 3 and not _SPECIAL_CASE.search(limit.text)


def _is_all_of(asked: Clause, written: str, rule: str) -> bool:
    """Nothing else is lost with the sentence, but for a ban on what the rule wants."""
    return all(each is asked or (each.bans and each.terms <= terms(rule)) for each in clauses(written))
