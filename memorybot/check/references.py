"""The paths and project commands that one line of Markdown names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from memorybot.check.commands import Runner, tasks_in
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


_EXTENSIONS = (
    "astro bash bat c cc cfg cjs conf cpp cs css csv cts dart ex exs gradle graphql go h hpp hs html ini ipynb "
    "j2 java js json jsonc jsonl jsx kt kts lock lua md mdc mdx mjs mk mts nix php pl prisma proto ps1 py pyi "
    "rb rs rst scala scss sh sql svelte svg swift tf toml ts tsx txt vue xml yaml yml zig zsh"
)
FILE_NAME = re.compile(rf"[^/.]\.(?:{_EXTENSIONS.replace(' ', '|')})$")

_URL = re.compile(r"\b[a-z][a-z+]{1,12}://\S+|\bwww\.\S+")
# Cursor writes its links as `mdc:path`.
_LINK = re.compile(
    r"(?<![A-Za-z0-9])\[(?:[^\[\]\n]|\[[^\[\]\n]*\])*\]"
    r"\((?:mdc:)?(?:<([^<>\n]+)>|((?:[^()\s]|\([^()\s]*\))+))(?: +\"[^\"\n]*\")?\)"
    r"|^ {0,3}\[[^\]^\n]+\]: +(\S+)(?: +\"[^\"\n]*\")? *$"
    r"|<(?:a href|img src)=\"([^\"\s]+)\""
)
_TOKEN = re.compile(r"[^\s`\"'()|;,=\u2013\u2014\u2018-\u201d\u3001\u3002\uff08\uff09\uff0c\uff1a\uff1b]+")
# Marks around a path in prose. Chinese and Japanese leave no space around one.
_DRESSED = re.compile(
    r"(?P<mark>\*{1,2}|_{1,2})(.+)(?P=mark)\W{0,20}|\*\*(\w.*)|(.*\.\w+)\*\*\W{0,20}"
    r"|[\[\xab](.+)[\]\xbb]\W{0,20}|<code>(.+)</code>\W*"
    r"|[\u3040-\u9fff]*([\w.-]+/[\w./-]*\.\w+)(?:[\u3040-\u9fff].*)?",
    re.ASCII,
)
_GO_PACKAGES = re.compile(r"(\./.+)/\.\.\.")
_PLACE_IN_FILE = re.compile(r"(?::|#).*")
_PATH = re.compile(r"(?:\.{1,2}/)*(?:\.?\w[\w.+-]*/)*(?:\.?\w[\w.+-]*)?")
_NOT_A_PATH = re.compile(
    r"^[\w-]+(?:\.[\w-]+)*\.(?:com|org|net|io|dev|ai|app|in|sh|rs)/|^[A-Z][a-z]+\.js$|\.\.\.|^[./]+$"
)
PLACEHOLDER = re.compile(
    r"(?:^|/)path/to/|(?:^|[/_.-])(?:foo|bar|baz|xyz|xxx+|my|your|some|nnn+|yyyy\w*)(?:$|[/_.-])",
    re.IGNORECASE,
)
_INTERPRETER = re.compile(r"(?:^|[\s`])(?:python3?|bash|sh|zsh|node|tsx|ruby|bun|run|source)\s+`?$", re.I)
_RUNNABLE = re.compile(rf"{FILE_NAME.pattern}|^\./[\w-]+$")
_SCRIPT = re.compile(r"\./.*\.(?:sh|bash|zsh|py|rb|ps1)$")

MAX_LENGTH = 4000


@dataclass(frozen=True)
class Reference:
    """`text` is as written, and `name` is the path or the task in it.

    A `script` is a path that the line runs. `expected` is false if the line holds without the thing:
    it is forbidden, an example, yet to be made, or in another repository.
    """

    kind: Literal["path", "script", "task"]
    text: str
    name: str
    runner: Runner | None = None
    expected: bool = True


@dataclass(frozen=True)
class WrittenName:
    """A path or a link's target, and where in its line it starts. The line runs one that `is_run`."""

    start: int
    text: str
    is_link: bool = False
    is_code: bool = False
    is_run: bool = False

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def references(text: str) -> list[Reference]:
    """In the order of the line. Globs, placeholders, URLs and absolute paths are none."""
    line = blotted(_URL, text[:MAX_LENGTH])
    found = [
        (start, Reference("task", line[start:end], name, runner, is_expected(line, start, end)))
        for start, end, runner, name in tasks_in(line)
        if not PLACEHOLDER.search(name)
    ]
    for path in paths_in(text):
        if is_plain_path(path.text) and looks_like_path(path):
            name = re.sub(r"^(?:\.{1,2}/)+", "", path.text).rstrip("/")
            expected = is_expected(line, path.start, path.end) and not path.text.startswith("../")
            kind: Literal["path", "script"] = "script" if path.is_run else "path"
            found.append((path.start, Reference(kind, path.text, name, expected=expected)))
    return list(dict.fromkeys(reference for _, reference in sorted(found, key=lambda each: each[0])))


def is_plain_path(text: str) -> bool:
    return bool(_PATH.fullmatch(text)) and not PLACEHOLDER.search(text)


def looks_like_path(path: WrittenName) -> bool:
    # In prose, a slash alone is as likely to mean "or".
    text = path.text
    has_folder = "/" in text if path.is_code or path.is_link else text.endswith("/") or text.startswith("./")
    return has_folder or bool(FILE_NAME.search(text))


def links_in(line: str) -> Iterator[tuple[int, str, range]]:
    """Yield where each link's target starts, the path in it or "", and where the whole link stands."""
    for link in _LINK.finditer(line) if "]" in line or '="' in line else ():
        group = link.lastindex or 0
        target = re.sub(r"[#?].*|(?::\d+){1,9}(?:-\d+)?$", "", link[group])
        is_shown = line.count("`", 0, link.start()) % 2
        is_path = ":" not in target and not (is_shown or _NOT_A_PATH.search(target))
        yield link.start(group), target if is_path else "", range(*link.span())


def paths_in(text: str) -> Iterator[WrittenName]:
    """Links' targets, and each word that has a slash or a dot and could be a path."""
    line = text[:MAX_LENGTH]
    spans = [range(*span.span()) for span in CODE_SPAN.finditer(line)]
    for start, target, whole in links_in(line):
        if target:
            yield WrittenName(start, target, is_link=True)
        # Only a link's target must exist, whatever its label says.
        line = line[: whole.start] + " " * len(whole) + line[whole.stop :]
    line = blotted(_URL, line)
    for token in _TOKEN.finditer(line):
        start, word = token.start(), token[0]
        if "/" not in word and "." not in word[:-1]:
            continue
        in_code = any(start in span for span in spans)
        if inner := (_GO_PACKAGES if in_code else _DRESSED).fullmatch(word):
            start, word = start + inner.start(inner.lastindex or 0), inner[inner.lastindex or 0]
        path = _PLACE_IN_FILE.sub("", word).rstrip(".!?")
        # Part of a longer name: `app/(shop)/page.tsx`, `"docs/User guide.md"`.
        before, after = line[start - 1 : start], line[token.end() : token.end() + 1]
        is_whole = "/" in path and FILE_NAME.search(path)
        # In quotes, only a word of a sentence counts, and no value in a sample.
        is_cited = not in_code and after == before and line[max(start - 3, 0) : start - 2].isalpha()
        is_part = (before in ("'", '"') and not (is_cited and is_whole)) or (after == "(" and not is_whole)
        if path and _PATH.fullmatch(path) and not (is_part or _NOT_A_PATH.search(word)):
            is_run = _SCRIPT.match(path) or (
                _INTERPRETER.search(line[:start][-40:]) and _RUNNABLE.search(path)
            )
            yield WrittenName(start, path, is_code=in_code, is_run=bool(is_run))
