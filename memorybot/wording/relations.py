"""Compares rules loosely, by their stemmed terms in any order."""

from memorybot.wording.words import Wording, terms, without_reason, wording


def agree(first: Wording, second: Wording) -> bool:
    """Whether the two point the same way on the terms that they share."""
    if first.order and second.order and not first.order & second.order:
        return False
    shared = first.terms & second.terms
    ours, theirs = shared.intersection(first.forbidden), shared.intersection(second.forbidden)
    return bool(ours & theirs) or not (ours or theirs)


def _says_all_of(whole: Wording, part: Wording) -> bool:
    """One missing word is forgiven in a long rule, unless it could be a different command, path or number."""
    missing = part.terms - whole.words
    is_exact = any(missing & terms(span) for span in part.code) or any(map(str.isdecimal, missing))
    return len(missing) <= (len(part.terms) >= 7 and not is_exact)


def _same_subject(first: Wording, second: Wording) -> bool:
    short, long = sorted((first, second), key=lambda each: len(each.terms))
    if len(short.terms) < 2:
        return bool(short.terms) and short.terms == long.terms
    return _says_all_of(long, short) and len(short.terms) >= 0.4 * len(long.terms)


def _name_other_code(first: Wording, second: Wording) -> bool:
    """`make test` is not `make test-e2e`, but `pnpm lint` is `pnpm run lint`."""
    ours, theirs = ({terms(span) - {"run"} for span in each.code} for each in (first, second))
    return bool(ours and theirs) and not (ours <= theirs or theirs <= ours)


def same_rule(first: str, second: str) -> bool:
    """Return whether one rule may restate the other. Two different rules can pass; `same_words` is exact."""
    ours, theirs = wording(without_reason(first)), wording(without_reason(second))
    if not _same_subject(ours, theirs) or _name_other_code(ours, theirs):
        return False
    # Words added at the end qualify a prohibition; inside it they change it: "never [force] push to main".
    short, long = sorted((ours.forbidden, theirs.forbidden), key=len)
    same_ban = ours.terms == theirs.terms or set(short) == set(long[: len(short)])
    return same_ban and agree(ours, theirs)
