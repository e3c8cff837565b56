"""Checks that what a model's correction names is in the repository."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from memorybot.check.commands import calls_in
from memorybot.check.context import CheckContext
from memorybot.check.lines import Line, home_of, matches
from memorybot.check.names import unused
from memorybot.check.path_mentions import path_mentions
from memorybot.check.path_syntax import LETTER, looks_like_path
from memorybot.check.tasks import Tasks
from memorybot.check.tools import Manifests

_TOKEN = re.compile(rf"(?:{LETTER}|[@/+-]|\.(?=\.?[\w/]))++")
_SHAPED = re.compile(r"[\d/_]|\w\.\w|[a-z][A-Z]")
_VERSION = re.compile(r"v?(\d[\d.]*)(?:-\w+)?")
_REMARK = re.compile(r"(?:^|\s)(?:#|//) ")


class CorrectionChecker:
    """Looks up the commands, paths, versions and names that a correction brings."""

    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._tasks = Tasks(context)

    @cached_property
    def _manifests(self) -> Manifests:
        return Manifests(self._context)

    def unknown(self, file: str, old: str, new: str, is_code: bool) -> list[str]:
        """Return the commands, paths, versions and names that the new text brings and the repository lacks."""
        known, texts = set(_TOKEN.findall(old)), tuple(new.split("\n"))
        lines = [Line(file, 0, "", "", texts, index, "" if is_code else None) for index in range(len(texts))]
        lacking: list[str] = []
        words: set[str] = set()
        for line in lines:
            for call in calls_in(line.text, is_code):
                text = line.text[call.start : call.end]
                if self._tasks.exists(call):
                    known |= {call.tool, "run", *_TOKEN.findall(call.name)}
                # Any program's name counts as a call of a console script.
                elif text not in old and call.runner != "console":
                    lacking.append(text)
            links = (link for link in path_mentions(line, self._context) if link.kind != "path")
            lacking += [
                link.text for link in links if link.text not in known and not link.resolves(self._context)
            ]
        for token in {token for line in lines for token in _tokens(line)} - known:
            if version := _VERSION.fullmatch(token):
                lacking += [] if self._manifests.have_version(version[1]) else [token]
            elif self._is_path(token, file):
                continue
            elif token[0] != "@" and looks_like_path(token):
                lacking.append(token)
            else:
                words.update(filter(None, (part.rstrip("@+-") for part in token.split("/")[0].split("."))))
        return [*lacking, *unused(words, self._context)]

    def _is_path(self, token: str, file: str) -> bool:
        path = posixpath.normpath(token.strip("@/") or ".")
        bases = (posixpath.dirname(file), home_of(file))
        beside = (posixpath.normpath(posixpath.join(base, path)) for base in bases)
        return bool(self._context.now.meant_by(path)) or any(map(self._context.has, beside))


def _tokens(line: Line) -> Iterator[str]:
    """Yield the words of code, and those of prose that are shaped like a name."""
    for match, in_code in matches(_TOKEN, line):
        is_name = _SHAPED.search(match[0]) or (in_code and not _REMARK.search(line.text, 0, match.start()))
        if is_name and any(map(str.isalnum, match[0])):
            yield match[0]
