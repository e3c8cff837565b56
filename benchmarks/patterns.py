"""Looks for regular expressions whose CPU time grows faster than their text. Exits with 1 if it finds any."""

import argparse
import re
import signal
import sys
import time
from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import permutations
from re import _compiler, _parser
from re import _constants as op

import memorybot
from benchmarks.pattern_sites import survey

SHORT, LONG, GROWTH = 3_000, 48_000, 3  # A finding costs three times as much a character in the long text.
SUSPECTS, PATIENCE = 6, 0.1
ALPHABET = "a -.A0/_\n\t`*(\"'=:,<[\\#é"
ENDINGS = ("", "\0", "\n!\0")
REPEATS = (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT)
PLANTED = {
    r"(a+)+$": "match",
    r"^(?:\w+\s?)*;": "match",
    r"(?:ab|a|b)*c": "fullmatch",
    r"\s+$": "search",
    r"\s++$": "search",
    r"<!--.*?-->": "finditer",
    r"\bnever\b.*\bagain\b": "search",
    r"\b[\w-]+\.py": "search",
    r"key *=? *value": "match",
    r"(?m)^\s*#": "finditer",
    r"word(?=[^;]*;)": "finditer",
    r"(`+)[^`]+\1": "search",
}
HARMLESS = {r"(?<!\s)\s+$": "search", r"\s+$": "match", r"\w+": "finditer", r"<[^<>]*>": "finditer"}

# These are given only so many characters, and must be quick at that length.
CUT = {
    "instructions/edit": 400,
}
QUICK = 0.05

Attack = tuple[str, str, str]  # The start, what is repeated, and the ending.


@cache
def members(kind, argument, flags: int) -> list[str]:
    """Some of the characters that one step of a pattern takes."""
    if kind is op.LITERAL:
        return [chr(argument)]
    step = _compiler.compile(_parser.SubPattern(_parser.State(), [(kind, argument)]), flags & (re.S | re.I))
    listed = argument if kind is op.IN else ()
    own = [
        chr(member if name is op.LITERAL else member[0])
        for name, member in listed
        if name in (op.LITERAL, op.RANGE)
    ]
    return [character for character in dict.fromkeys([*ALPHABET, *own]) if step.match(character)] or ["\1"]


def walk(tree, flags: int, before: list[str], pumps: list[tuple[str, list[str]]]) -> list[str]:
    """Returns texts that the tree matches, and notes each repeat with the text that leads to it."""
    texts = [""]
    for kind, argument in tree:
        lead = joined(before, texts)[:3]
        options = [""]
        if kind in (op.LITERAL, op.NOT_LITERAL, op.ANY, op.IN):
            options = members(kind, tuple(argument) if kind is op.IN else argument, flags)
        elif kind is op.BRANCH:
            branches = [walk(branch, flags, lead, pumps) for branch in argument[1]]
            options = [texts[0] for texts in branches[:8]] + [
                text for texts in branches for text in texts[1:4]
            ]
        elif kind is op.SUBPATTERN:
            options = walk(argument[3], flags | argument[1], lead, pumps)
        elif kind is op.ATOMIC_GROUP:
            options = walk(argument, flags, lead, pumps)
        elif kind in (op.ASSERT, op.ASSERT_NOT):
            inner = walk(argument[1], flags, lead, pumps)
            options = inner if kind is op.ASSERT and argument[0] < 0 else options
        elif kind in REPEATS:
            least, most, body = argument
            inner = walk(body, flags, lead, pumps)
            options = [item * least for item in inner] if least else ["", *inner]
            if most is op.MAXREPEAT or (most > 1 and body.getwidth()[1] > 1):
                pumps.extend((start, inner) for start in lead)
        texts = joined(texts, options)
    return texts


def joined(starts: list[str], ends: list[str]) -> list[str]:
    """Each start and each end once, not every pair."""
    pairs = [*(starts[0] + end for end in ends), *(start + ends[0] for start in starts)]
    return list(dict.fromkeys(pairs))[:24]


def attacks(pattern: re.Pattern) -> Iterator[Attack]:
    pumps: list[tuple[str, list[str]]] = []
    whole = walk(_parser.parse(pattern.pattern, pattern.flags), pattern.flags, [""], pumps)
    for lead, bodies in pumps:
        for body in [*bodies, *map("".join, permutations(bodies[:4], 2))]:
            yield from ((lead, body, ending) for ending in ENDINGS)
        for body in ["", *bodies[:4]]:
            yield from (("", lead + body + gap, "\0") for gap in ("", " ", "\n"))
    for text in whole[:4] if pumps else ():
        yield from (
            ("", text[:end] + gap, "\0") for end in range(1, min(len(text), 40) + 1) for gap in ("", " ")
        )


def cost(pattern: re.Pattern, method: str, attack: Attack, length: int, patience: float = PATIENCE) -> float:
    """CPU seconds a character."""
    start, pump, ending = attack
    text = start + pump * (length // len(pump)) + ending
    subject = text.encode() if isinstance(pattern.pattern, bytes) else text
    began = time.thread_time()
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, patience)
        result = getattr(pattern, method)(subject)
        if method == "finditer":
            deque(result, maxlen=0)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except TimeoutError:
        return float("inf")
    return (time.thread_time() - began) / length


def finding(pattern: re.Pattern, method: str) -> Attack | None:
    costs = {}
    for attack in dict.fromkeys(attack for attack in attacks(pattern) if attack[1]):
        costs[attack] = cost(pattern, method, attack, SHORT)
        if costs[attack] == float("inf") and grows(pattern, method, attack):
            return attack
    suspects = sorted(costs, key=costs.__getitem__, reverse=True)[:SUSPECTS]
    return next((suspect for suspect in suspects if grows(pattern, method, suspect)), None)


def lags(pattern: re.Pattern, method: str, length: int) -> Attack | None:
    tried = (attack for attack in dict.fromkeys(attacks(pattern)) if attack[1])
    return next(
        (
            attempt
            for attempt in tried
            if all(cost(pattern, method, attempt, length) * length > QUICK for _ in range(3))
        ),
        None,
    )


def cut_at(place: str) -> int | None:
    return next((length for folder, length in CUT.items() if folder in place), None)


def grows(pattern: re.Pattern, method: str, attack: Attack) -> bool:
    """Three times over, since one timing may be noise. The floor is where a cache's size shows."""
    short = min(cost(pattern, method, attack, SHORT) for _ in range(3))
    allowed = max(GROWTH * short, 2e-7)
    return short == float("inf") or all(
        cost(pattern, method, attack, LONG, patience=allowed * LONG) > allowed for _ in range(3)
    )


def give_up(*_: object) -> None:
    raise TimeoutError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="try only the patterns whose place holds one of these texts")
    only = parser.parse_args().only or [""]
    signal.signal(signal.SIGVTALRM, give_up)
    caught, accused = (
        sum(bool(finding(re.compile(source), method)) for source, method in group.items())
        for group in (PLANTED, HARMLESS)
    )
    print(
        f"Planted: caught {caught} of {len(PLANTED)} slow patterns, and {accused} of {len(HARMLESS)} linear ones"
    )
    found = survey(memorybot)
    chosen = {
        pattern: place for pattern, place in found.places.items() if any(part in place for part in only)
    }
    slow = bounded = 0
    for pattern, place in chosen.items():
        for method in sorted(found.methods[pattern]):
            attack, length = finding(pattern, method), cut_at(place)
            if attack and length:
                bounded += 1
                attack = lags(pattern, method, length)
            if attack:
                slow += 1
                print(f"{place} {method}: {attack[0]!r} + {attack[1]!r} * n + {attack[2]!r}", flush=True)
                break
    print(f"{slow} of {len(chosen)} patterns take more than linear time")
    print(f"{bounded} others would, but their text is cut first, and each is timed at that length")
    print(f"{len(found.untried)} calls of `re` get their pattern from elsewhere:", *found.untried, sep="\n  ")
    sys.exit(bool(slow or accused or caught < len(PLANTED)))


if __name__ == "__main__":
    main()
