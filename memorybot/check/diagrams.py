"""Reads a drawing of a folder's tree."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache

_ENTRY = re.compile(r"([\s\u2500-\u257f|`+\\-]*)([\w.][\w./@\[\]()+-]*)(?:$|\s)")
_BRANCH = re.compile(r"[\u251c\u2514]|[|`+]--")


@lru_cache(maxsize=4)
def entries(block: Sequence[str]) -> dict[int, tuple[int, str, str]]:
    """By line: where its name starts, the name, and the folders drawn above it. Empty if it is no tree."""
    found = {index: entry for index, text in enumerate(block) if (entry := _ENTRY.match(text))}
    folders = sum(entry[2].endswith("/") for entry in found.values())
    is_indented = folders and len({entry.start(2) for entry in found.values()}) > 1
    is_listed = 2 * sum(bool(re.search(r"/|\.\w", each[2])) for each in found.values()) > len(block)
    if not ((is_indented and is_listed) or any(map(_BRANCH.search, block))):
        return {}
    drawn = {}
    above: list[tuple[int, str]] = []
    for index, entry in found.items():
        column, name = entry.start(2), entry[2]
        above = [each for each in above if each[0] < column]
        drawn[index] = (column, name, above[-1][1] if above else "")
        above.append((column, posixpath.normpath(posixpath.join(drawn[index][2], name))))
    return drawn
