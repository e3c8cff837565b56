"""Changed files as a unified diff, which `git apply` takes if they are UTF-8."""

import difflib
import re

from memorybot.review.workbench import Contents, Workbench
from memorybot.text import encoding_of

_CONTEXT = 2
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def patch(bench: Workbench, changed: Contents) -> str:
    lines = (line for path, data in changed.items() for line in _diff(path, bench.read(path), data))
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _diff(path: str, old: bytes | None, new: bytes | None) -> list[str]:
    end = "\t" if " " in path else ""  # Or what follows the space could be read as a date.
    was, now = (
        "/dev/null" if data is None else f"{side}/{path}{end}" for side, data in (("a", old), ("b", new))
    )
    return list(difflib.unified_diff(_lines(old or b""), _lines(new or b""), was, now, n=_CONTEXT))


def _lines(data: bytes) -> list[str]:
    return _LINE.findall(data.decode(encoding_of(data), "replace"))
