"""Leaves out pasted configuration, data and long code, known by the shape of its lines."""

import re
from collections.abc import Iterator, Sequence

from memorybot.redact.marks import LEFT_OUT

# A rule may be about a command or an example of this size.
_SHORT_LINES = 6
_SHORT_CHARACTERS = 300
_SHORTEST_RUN = 3

_KEY = r"""(?:[A-Za-z_/@][\w./@:-]{0,80}?|"[^"]{1,80}"|'[^']{1,80}')"""
_ONE_VALUE = r"""(?:"[^"]*+"|'[^']*+'|\[.*\]|\{.*\}|[^\s"']\S*+)[,;]?(?: ++(?:#|//).*)?"""
_DATA_LINES = {
    "a variable": rf"(?:export |set |ENV |- )?{_KEY} {{0,40}}=>? ?(?:{_ONE_VALUE})?",
    # A capitalised word is how people label what they type: "Frontend: pnpm".
    "a setting": rf"(?![A-Z][a-z]++: ){_KEY}: {{1,40}}{_ONE_VALUE}",
    "a section": r"\[\[?[\w.\"' -]{1,80}\]\]?",
    "JSON": r"""[\[\]{}()]++[,;]?|[\[{]*+"[^"]{1,80}": ?[\[{"\d].*""",
    "XML": r"<[/?]?[A-Za-z][^<>]*+>(?:.*>)?",
    "a record": r"(?:[^\s,;:]*+[,;:]){2}\S*+|(?:[^\t]*+\t){2}.*",
    "encoded bytes": r"[A-Za-z\d+/=]{40,}+|-----[A-Z ]++-----",
}
_DATA = re.compile("|".join(_DATA_LINES.values()))
# These belong to a run only between its data lines: a parent key, a comment, a list's item.
_BETWEEN_DATA = re.compile(rf"|---|(?:#|//|;).*|(?:- )?{_KEY}:(?: \S++)?|- \S++|.*[{{\[]|\S++")
_VARIABLE = re.compile(r"(?:export )?[A-Z][A-Z\d_]*+=")
_FENCE = re.compile(r"`{3,}+(?=[^`]*$)|~{3,}")
_PLAIN_WORD = re.compile(r"[(\"'*`]{0,3}[^\W\d_]++(?:['\u2019-][^\W\d_]++)?[.,:;!?)\"'*`]{0,4}")
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{4}")


def without_pasted(text: str) -> str:
    """Put a placeholder for pasted lines. Fences stay, so that what is left of a block is still known as pasted."""
    return "\n".join(_kept_lines(text.split("\n"))) if "\n" in text else text


def _kept_lines(lines: Sequence[str]) -> Iterator[str]:
    start, fence = 0, ""
    for number, line in enumerate(lines):
        match = _FENCE.match(line.lstrip())
        if match and match[0].startswith(fence):
            yield from (_kept_of_block if fence else _without_runs)(lines[start:number])
            yield line
            start, fence = number + 1, "" if fence else match[0]
    # After a fence that is never closed, the person may have gone on typing.
    yield from _without_runs(lines[start:])


def _kept_of_block(lines: Sequence[str]) -> Iterator[str]:
    filled = [line.strip() for line in lines if line.strip()]
    is_short = len(filled) <= _SHORT_LINES and sum(map(len, filled)) <= _SHORT_CHARACTERS
    settings = sum(bool(_DATA.fullmatch(line)) and any(map(str.isalnum, line)) for line in filled)
    is_example = is_short and (len(filled) <= 1 or 2 * settings < len(filled))
    is_prose = 2 * sum(map(_is_prose, filled)) >= sum(not line.startswith("#") for line in filled)
    yield from _without_runs(lines) if is_example or is_prose else [LEFT_OUT]


def _is_prose(line: str) -> bool:
    words = line.removeprefix("- ").split()
    plain = sum(bool(_PLAIN_WORD.fullmatch(word)) for word in words)
    is_worded = (plain >= 3 and 2 * plain > len(words)) or bool(_UNSPACED_SCRIPT.search(line))
    return is_worded and not line.startswith(("#", "//")) and not line.endswith((";", "{"))


def _without_runs(lines: Sequence[str]) -> Iterator[str]:
    position = 0
    for run in _runs(lines):
        variables = sum(bool(_VARIABLE.match(lines[number].strip())) for number in run)
        if len(run) >= _SHORTEST_RUN or variables > 1:
            yield from lines[position : run[0]]
            yield LEFT_OUT
            position = run[-1] + 1
    yield from lines[position:]


def _runs(lines: Sequence[str]) -> Iterator[list[int]]:
    """Yield the numbers of the data lines in each stretch that no typed line interrupts."""
    run: list[int] = []
    for number, line in enumerate(lines):
        bare = line.strip()
        if _DATA.fullmatch(bare) and bare != LEFT_OUT and not _UNSPACED_SCRIPT.search(bare):
            run.append(number)
        elif run and (bare == LEFT_OUT or not _is_between_data(line)):
            yield run
            run = []
    yield run


def _is_between_data(line: str) -> bool:
    is_nested = line[:1].isspace() and not _is_prose(line.strip())
    return is_nested or (bool(_BETWEEN_DATA.fullmatch(line.strip())) and not _UNSPACED_SCRIPT.search(line))
