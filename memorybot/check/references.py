"""Finds the paths and project commands that a new rule names, and whether it needs them to exist."""

import re
from dataclasses import dataclass
from operator import itemgetter
from typing import Literal

from memorybot.check.commands import Runner, tasks_in
from memorybot.check.path_syntax import MAX_LINE_LENGTH, PLACEHOLDER, URL, paths_in
from memorybot.text import CODE_SPAN, masked, one_line

_CLAUSE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?;][*_]*(?:\s|$)|[|\u3002]")
_FORBIDS = re.compile(
    r"\b(?:never|not|no|nor|cannot|dont|avoid|stop|instead of|rather than|prefer\w*\b.{0,80}\bover)\b"
    r"|n['\u2019]t\b|\u274c|\b(?:nicht|niemals|keine?n?|nunca|jamais|não|нельзя|\u043d\u0435)\b",
    re.IGNORECASE,
)
# "Do not", "no longer" and "was removed" in Chinese, Japanese and Korean, where they may come before or after.
_FORBIDS_ANYWHERE = re.compile("不要|请勿|禁止|不再|已删除|已移除|ないで|削除され|廃止|지 마|금지|삭제되")
# What follows one of these is asked for again: "never X, run Y", "don't push without Y".
_ASKS = re.compile(
    r"(?:[,:()\u2013\u2014]|\s-+|\bbut|\band)\s*(?:always |just |only )?(?:use|run|call|edit|see|read)\b"
    r"|(?:[:\u2013\u2014]|\s-+) ?(?:(?:\w+ ){1,3}(?:lives?|is|are|go(?:es)?|belongs?) in|put|keep|define|import)\b"
    r"|\b(?:without|forget)\b",
    re.IGNORECASE,
)
# A ban ends at one of these, and what follows is relied on: "never skip X", "no SQL outside X".
_ENDS_A_BAN = re.compile(
    r"\b(?:skip|bypass|circumvent|omit|until|unless|before|outside|except|other than)\b", re.IGNORECASE
)
# "Examples are in X" says where they are.
_EXAMPLE = re.compile(
    r"\b(?:e\.g|eg|example|examples(?! (?:(?:are|live|can be|found|kept) ){0,3}(?:in|under|at)\b)"
    r"|for instance|such as|naming)\b",
    re.IGNORECASE,
)
_BYGONE = (
    r"old|legacy|former\w*|previous\w*|used to|deprecated|obsolete|deleted|removed|renamed|retired|dropped|rid of"
    r"|was|were|replace[sd]|supersede[sd]|(?:moved|migrated|split|ported|extracted)(?: \w+)? from"
)
_MADE = r"creat\w+|generates?|produces?|emits?|outputs?|(?:writes?|written|save[sd]?)(?: \w+){0,3} (?:in)?to|new file"
_EXCUSED_BEFORE = re.compile(
    rf"{_EXAMPLE.pattern}|\b(?:like|{_BYGONE}|{_MADE}|named?|called|delete|remove|check for)\b"
    r"(?:\W+(?:an?|the|and|or|its|our|be|live|in|at|to|as"
    r"|files?|folders?|director\w+|scripts?|\w+ (?:file|module))){0,6}\W*$",
    re.IGNORECASE,
)
_UNSURE_BEFORE = re.compile(
    rf"\b(?:{_BYGONE}|{_MADE}|like|generat\w+|writes?|written|saved?|named?|called"
    r"|delete\w*|remove\w*|rename|replac\w+|if|over)\b",
    re.IGNORECASE,
)
_EXCUSED_AFTER = re.compile(
    r"\W*(?:\w+ ){0,2}?(?:(?:is|are|was|were|been|gets?) (?:\w+ )?(?:removed|deleted|gone|deprecated|renamed|moved"
    r"|replaced|merged|dropped|obsolete|forbidden|banned|created|generated|written)"
    r"|no longer|(?:does|do)(?: not|n.t) exist"
    r"|(?:if|when|where) (?:\w+ ){0,2}(?:exists?|present|any|available|applicable)|optional|(?:git-?)?ignored)\b"
    r"|(?:used to|became|is now(?! \w)|(?:is|are)(?: not|n.t) (?:\w+ )?any ?more"
    r"|(?:must|should) (?:not|never) (?:exist|come back|be (?:used|re-?(?:created|added|introduced))))\b|~~"
    r"|\s*files\b|\W*(?:(?:auto-?)?generated|gone|planned|future|not yet|to be|exists)\b"
    # Before a noun, these say what it is for: "deleted-item handling".
    r"|\W*(?:removed|deleted)\b(?!-\w| (?!(?:in|on|at|as|by|since|from|after|with|during|and|last|\w+ly)\b)[a-z])",
    re.IGNORECASE,
)
_ELSEWHERE = re.compile(
    r"\b(?:(?:other|another|separate|sibling|upstream|their|user.s|[\w-]{1,100}/[\w-]+) (?:repo|repository|project)"
    r"|branch(?:es)? (?:names?|prefix\w*)|(?:name|prefix)\w* (?:\w+ ){0,2}branch(?:es)?)\b",
    re.IGNORECASE,
)
_PATH_IN_PROSE = re.compile(r"(?<![\w./-])[\w.-]*/[\w./-]*\w")
_REACH = 400
_WORDS_FORBIDDEN = 9


@dataclass(frozen=True)
class Reference:
    """A path or a task in a line. `text` is as written, and `name` is the path or the task in it.

    A `script` is a path that the line runs. `expected` is false if the line holds without the thing: it is
    forbidden, an example, yet to be made, or in another repository.
    """

    kind: Literal["path", "script", "task"]
    text: str
    name: str
    runner: Runner | None = None
    expected: bool = True


def references(text: str) -> list[Reference]:
    """Return the line's paths and tasks in order, without globs, placeholders, URLs or absolute paths."""
    line = masked(URL, text[:MAX_LINE_LENGTH])
    # The words of code and paths say nothing about the sentence.
    prose = masked(_PATH_IN_PROSE, masked(CODE_SPAN, line))
    placed = [
        (start, Reference("task", line[start:end], name, runner, _is_expected(line, prose, start, end)))
        for start, end, runner, name in tasks_in(line)
        if not PLACEHOLDER.search(name)
    ]
    for path in paths_in(text):
        if path.is_path:
            name = re.sub(r"^(?:\.{1,2}/)+", "", path.text).rstrip("/")
            expected = _is_expected(line, prose, path.start, path.end) and not path.text.startswith("../")
            reference = Reference("script" if path.is_run else "path", path.text, name, expected=expected)
            placed.append((path.start, reference))
    return list(dict.fromkeys(reference for _, reference in sorted(placed, key=itemgetter(0))))


def _is_expected(line: str, prose: str, start: int, end: int) -> bool:
    """Return False if any word hints that the thing is forbidden, an example, bygone, to be made, or elsewhere."""
    first = max(start - _REACH, 0)
    # Its clause up to it, and the rest of its sentence.
    before = one_line(_ASKS.split(_CLAUSE_END.split(prose[first:start])[-1])[-1])
    after = one_line(_CLAUSE_END.split(prose[end : end + _REACH])[0])
    return not (
        _FORBIDS.search(_ENDS_A_BAN.split(before)[-1])
        or _FORBIDS.search(_last_words(before))
        or _FORBIDS_ANYWHERE.search(before[-20:] + after[:20])
        or "e.g." in line[:start][-60:].rpartition("`")[2].rpartition(")")[2]
        or _UNSURE_BEFORE.search(before)
        or _EXCUSED_BEFORE.search(before)
        or _EXCUSED_AFTER.match(after)
        or _ELSEWHERE.search(line[first : end + _REACH].replace("`", ""))
    )


def _last_words(clause: str) -> str:
    """Return the clause's last few words outside brackets, since a word in those does not end a ban."""
    words = re.findall(r"(?<!\S)\S*[\w\u274c]\S*", _ENDS_A_BAN.split(re.sub(r"\([^()]*\)", "", clause))[-1])
    return " ".join(words[-_WORDS_FORBIDDEN:])
