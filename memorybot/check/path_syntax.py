"""What a path or a link looks like in Markdown, whatever the repository holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from memorybot.text import CODE_SPAN, masked

# Of a longer line, only the start is read.
MAX_LINE_LENGTH = 4000
# Chinese, Japanese and Korean leave no space around a path.
LETTER = r"[^\W\u3000-\u9fff\uac00-\ud7af]"
URL = re.compile(r"\b[a-z][a-z+]{1,12}://[^\s`]+|\bwww\.[^\s`]+")
_EXTENSIONS = (
    "astro bash bat c cc cfg cjs conf cpp cs css csv cts dart ex exs gradle graphql go h hpp hs html ini ipynb "
    "j2 java js json jsonc jsonl jsx kt kts lock lua md mdc mdx mjs mk mts nix php pl prisma proto ps1 py pyi "
    "rb rs rst scala scss sh sql svelte svg swift tf toml ts tsx txt vue xml yaml yml zig zsh"
)
FILE_NAME = re.compile(rf"[^/.]\.(?:{_EXTENSIONS.replace(' ', '|')})$")
PLACEHOLDER = re.compile(
    r"(?:^|/)path/to/|(?:^|[/_.-])(?:foo|bar|baz|xyz|xxx+|my|your|some|nnn+|yyyy\w*)(?:$|[/_.-])",
    re.IGNORECASE,
)
# Cursor writes its links as `mdc:path`.
_LINK = re.compile(
    r"(?<![A-Za-z0-9])\[(?:[^\[\]\n]|\[[^\[\]\n]*\])*\]"
    r"\((?:mdc:)?(?:<([^<>\n]+)>|((?:[^()\s]|\([^()\s]*\))+))(?: +\"[^\"\n]*\")?\)"
    r"|^ {0,3}\[[^\]^\n]+\]: +(\S+)(?: +\"[^\"\n]*\")? *$"
    r"|<(?:a href|img src)=\"([^\"\s]+)\""
)
_TOKEN = re.compile(r"[^\s`\"'()|;,=\u2013\u2014\u2018-\u201d\u3001\u3002\uff08\uff09\uff0c\uff1a\uff1b]+")
# Marks around a path in prose. Chinese and Japanese leave no space around one.
_MARKED_UP = re.compile(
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
_INTERPRETER = re.compile(r"(?:^|[\s`])(?:python3?|bash|sh|zsh|node|tsx|ruby|bun|run|source)\s+`?$", re.I)
_RUNNABLE = re.compile(rf"{FILE_NAME.pattern}|^\./[\w-]+$")
_SCRIPT = re.compile(r"\./.*\.(?:sh|bash|zsh|py|rb|ps1)$")


@dataclass(frozen=True)
class WrittenPath:
    """A word or a link's target that could be a path, and where it starts. The line runs one that `is_run`."""

    start: int
    text: str
    in_prose: bool = False
    is_run: bool = False

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_path(self) -> bool:
        """Whether it is written as the path of one real file or folder."""
        is_plain = _PATH.fullmatch(self.text) and not PLACEHOLDER.search(self.text)
        return bool(is_plain) and looks_like_path(self.text, self.in_prose)


def looks_like_path(word: str, in_prose: bool = False) -> bool:
    """Return whether the word has a folder or a known extension. In prose, a slash inside it may mean "or"."""
    has_folder = (word.endswith("/") or word.startswith("./")) if in_prose else "/" in word
    return has_folder or bool(FILE_NAME.search(word))


def links_in(line: str) -> Iterator[tuple[int, str, range]]:
    """Yield where each link's target starts, the path in it or "", and where the whole link stands."""
    for link in _LINK.finditer(line) if "]" in line or '="' in line else ():
        group = link.lastindex or 0
        target = re.sub(r"[#?].*|(?::\d+){1,9}(?:-\d+)?$", "", link[group])
        is_shown = line.count("`", 0, link.start()) % 2
        is_path = ":" not in target and not (is_shown or _NOT_A_PATH.search(target))
        yield link.start(group), target if is_path else "", range(*link.span())


def paths_in(text: str) -> Iterator[WrittenPath]:
    """Yield the target of each link, and each word that has a slash or a dot and could be a path."""
    line = text[:MAX_LINE_LENGTH]
    spans = [range(*span.span()) for span in CODE_SPAN.finditer(line)]
    for start, target, whole in links_in(line):
        if target:
            yield WrittenPath(start, target)
        # Only a link's target must exist, whatever its label says.
        line = line[: whole.start] + " " * len(whole) + line[whole.stop :]
    line = masked(URL, line)
    for token in _TOKEN.finditer(line):
        start, word = token.start(), token[0]
        if "/" not in word and "." not in word[:-1]:
            continue
        in_code = any(start in span for span in spans)
        if inner := (_GO_PACKAGES if in_code else _MARKED_UP).fullmatch(word):
            start, word = start + inner.start(inner.lastindex or 0), inner[inner.lastindex or 0]
        path = _PLACE_IN_FILE.sub("", word).rstrip(".!?")
        # Part of a longer name: `app/(shop)/page.tsx`, `"docs/User guide.md"`.
        before, after = line[start - 1 : start], line[token.end() : token.end() + 1]
        is_whole = "/" in path and FILE_NAME.search(path)
        # In quotes, only a word of a sentence counts, and no value in a sample.
        is_cited = not in_code and after == before and line[max(start - 3, 0) : start - 2].isalpha()
        is_part = (before in ("'", '"') and not (is_cited and is_whole)) or (after == "(" and not is_whole)
        if path and _PATH.fullmatch(path) and not (is_part or _NOT_A_PATH.search(word)):
            is_interpreted = _INTERPRETER.search(line[:start][-40:]) and _RUNNABLE.search(path)
            yield WrittenPath(start, path, not in_code, is_run=bool(is_interpreted or _SCRIPT.match(path)))
