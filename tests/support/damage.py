"""Seeded damage to well-formed samples. FUZZ=20 tries twenty times as many seeds."""

import copy
import json
import os
import random
import traceback

from memorybot.errors import MemorybotError

SEEDS = range(int(os.environ.get("FUZZ", "1")))

_TIMES = (
    *("0001-01-01T00:00:00Z", "0001-01-01T00:00+23:59", "0100-01-01T00:00:00Z", "1969-01-01T00:00:00+23:59"),
    *("9899-12-31T00:00:00Z", "9999-12-31T23:59:59.999999Z", "9999-12-31T23:59:59-23:59"),
    *("2026-01-01T00:00:00", "1969-12-31", "2026-02-30T00:00:00Z", "2026-W01-1", "2026-01-01T00:00:60Z"),
)
_NUMBERS = (0, -1, 253402300799999, 2**63, 10**30, 10**400)
_TEXTS = (
    *("", " ", "\0", "a\0b", "\n", "\ud800", "a\udfffb", "\x1b[2J", "a" * 5_000),
    *("--all", "../..", "/", "a/", "/" * 5_000, "~nobody", ":(", "`", "((", "{", "'"),
)
_OTHERS = (
    *(None, True, 1.5, 1e308, float("nan"), float("inf"), "<deep>"),
    *([], {}, [[]], [None], [{}], {"type": []}, [{"type": "text", "text": 1}], {"": {"": "\ud800"}}),
)
_ANY = (*_TIMES, *_NUMBERS, *_TEXTS, *_OTHERS)
_PIECES = (
    *" \t\n\r\"'`\\/*_#>|$%&;:=,.-+~!?@^()[]{}<0a\0\x0c\x85\xa0\ufeff\u2028\u202eéİ²٣中😀",
    *("\r\n", "\n\n", "\x1b[", "```", "\n---\n", "\n- ", "\n# ", "\n    ", "\n1. ", "<!--", "-->"),
    *("/*", "//", "..", "**/", "[z-a]", "<<"),
    *("\\ud800", "\\u0000", "null", "true", "[]", "{}", '""', "-1", "1e999", "nan", "9" * 30, "9" * 5000),
    *("2026-13-45", "!!int ", "!!bool ", "!!timestamp ", "!!set ", "&a ", "*a ", "? ", "[" * 1200, "a" * 300),
)
_BYTES = (
    *(b"\0", b"\xff", b"\n", b"\r", b'"', b"\\", b"\\ud800"),
    *(b"9" * 30, b"\xed\xa0\x80", b"\n#### ", b"\n> "),
)
_DEEP = b"[" * 1_000 + b"]" * 1_000  # Within the transcript decoder's limit, and beyond Python's.


def garbled(text, chance):
    for _ in range(chance.choice((0, 1, 1, 1, 2, 2, 3, 8))):
        start = chance.randint(0, len(text))
        end = start + chance.choice((0, 0, 1, 3, 20))
        if chance.random() < 0.3:  # A whole value, so that the rest may still be read.
            start = max(text.rfind(mark, 0, start) + len(mark) for mark in (": ", "= ", "\n"))
            end = f"{text}\n".find("\n", min(start, len(text)))
        elsewhere = chance.randint(0, len(text))
        piece = chance.choice(_PIECES)
        new = chance.choice((piece, piece, piece, piece * 3, "", text[elsewhere : elsewhere + 40]))
        text = text[:start] + new + text[end:]
    return text


def saved(text, chance):
    """In some encoding, and now and then with stray bytes."""
    encoding = chance.choice(("utf-8",) * 8 + ("utf-8-sig", "utf-16", "utf-16-be", "cp1252"))
    data = text.encode(encoding, "replace")
    return damaged(data, chance) if chance.random() < 0.05 else data


def damaged(data, chance):
    """With bytes put in or taken out, and perhaps without its end."""
    for _ in range(chance.randrange(6)):
        at = chance.randrange(len(data) + 1)
        data = data[:at] + chance.choice(_BYTES) + data[at + chance.choice((0, 0, 1, 20)) :]
    return data[: chance.randrange(len(data) + 1)] if chance.random() < 0.3 else data


def retyped(value, chance, rate=0.1):
    """With some keys gone, and some values odd, repeated or garbled."""
    if chance.random() < rate:
        if isinstance(value, str) and chance.random() < 0.4:
            return garbled(value, chance) + chance.choice(("", "", "\ud800"))
        return chance.choice((*_ANY, [value], [value, value]))
    if isinstance(value, dict):
        return {
            key: retyped(inner, chance, rate) for key, inner in value.items() if chance.random() > rate / 3
        }
    return [retyped(inner, chance, rate) for inner in value] if isinstance(value, list) else value


def with_one_fault(document, chance):
    """Mostly a value of the right type, as only that gets past a strict reader's first check."""
    document = copy.deepcopy(document)
    parent, key = chance.choice([place for place in _places(document) if place[1] != "format"])
    old, how = parent[key], chance.random()
    if how < 0.1:
        del parent[key]
    elif how < 0.2 or isinstance(old, dict):
        parent[key] = chance.choice(_ANY)
    elif isinstance(old, list):
        parent[key] = chance.choice([[], old * 2, old[::-1], [chance.choice(_TEXTS)]])
    elif isinstance(old, str):
        is_time = old[:4].isdigit() and old[4:5] == "-" and old[10:11] == "T"
        parent[key] = chance.choice(_TIMES if is_time else (*_TEXTS, old + chance.choice(_TEXTS)))
    else:
        parent[key] = not old if isinstance(old, bool) else chance.choice(_NUMBERS)
    return document


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


def encoded(value, indent=None):
    return json.dumps(value, indent=indent).encode().replace(b'"<deep>"', _DEEP) + b"\n"


def broken(document, chance):
    """No longer JSON: cut short, nested without end, or with a byte changed."""
    data = json.dumps(document).encode()
    at = chance.randrange(len(data))
    deep = data[:-1] + b', "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    return chance.choice([data[:at], deep, b'{"format": ' * 100_000, data[:at] + b"\xff" + data[at + 1 :]])


def for_each_seed(case, times=100):
    """A case may end in a MemorybotError, though not every one. Each other fault is reported once."""
    seeds, faults, refused = range(times * len(SEEDS)), {}, 0
    for seed in seeds:
        try:
            case(random.Random(seed))
        except MemorybotError:
            refused += 1
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            faults.setdefault(place[:2], f"Seed {seed}: {error!r:.200} {traceback.format_exc(-4)[:1200]}")
    assert not faults, "\n".join(faults.values())
    assert refused < len(seeds)
