"""Whether a sentence says that something is there, going by the words around its name."""

import re
from functools import lru_cache

from memorybot.text import CODE_SPAN, blotted, one_line

_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?;][*_]*(?:\s|$)|[|\u3002]")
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


def _is_excused(text: str, start: int, end: int) -> bool:
    """Whether the text holds without it: it is forbidden, an example, bygone, yet to be made, or elsewhere."""
    before, after, near = _around(text, start, end)
    return bool(
        _FORBIDS.search(_near_end(before))
        or "e.g." in text[:start][-60:].rpartition("`")[2].rpartition(")")[2]
        or _FORBIDS_ANYWHERE.search(before[-20:] + after[:20])
        or _EXCUSED_BEFORE.search(before)
        or _EXCUSED_AFTER.match(after)
        or _ELSEWHERE.search(near.replace("`", ""))
    )


def is_expected(text: str, start: int, end: int) -> bool:
    """Whether not even a stray word leaves room for an excuse."""
    return not (_is_excused(text, start, end) or _is_unsure(_around(text, start, end)[0]))


@lru_cache(maxsize=8)
def prose(text: str) -> str:
    """With blanks for code and paths, whose words say nothing about the sentence."""
    return blotted(_PATH_IN_PROSE, blotted(CODE_SPAN, text))


def _is_unsure(clause: str) -> bool:
    return bool(_UNSURE_BEFORE.search(clause) or _FORBIDS.search(_ENDS_A_BAN.split(clause)[-1]))


def _near_end(clause: str) -> str:
    """A "not" in brackets, or many words back, is about something else."""
    words = re.findall(r"(?<!\S)\S*[\w\u274c]\S*", _ENDS_A_BAN.split(re.sub(r"\([^()]*\)", "", clause))[-1])
    return " ".join(words[-_WORDS_FORBIDDEN:])


def _around(text: str, start: int, end: int) -> tuple[str, str, str]:
    """Its clause up to it, the rest of its sentence, and all that is near."""
    words, first = prose(text), max(start - _REACH, 0)
    before = _ASKS.split(_SENTENCE_END.split(words[first:start])[-1])[-1]
    after = _SENTENCE_END.split(words[end : end + _REACH])[0]
    return one_line(before), one_line(after), text[first : end + _REACH]
