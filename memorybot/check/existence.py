"""Checks that what a model's correction names is in the repository."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from memorybot.check.commands import calls_in
from memorybot.check.lines import Line, home_of, matches
from memorybot.check.names import unused
from memorybot.check.path_mentions import LETTER, path_mentions
from memorybot.check.references import FILE_NAME
from memorybot.check.subject import CheckContext
from memorybot.check.tasks import Tasks
from memorybot.check.tools import Manifests

_TOKEN = re.compile(rf"(?:{LETTER}|[@/+-]|\.(?=\.?[\w/]))++")
_SHAPED = re.compile(r"[\d/_]|\w\.\w|[a-z][A-Z]")
_VERSION = re.compile(r"v?(\d[\d.]*)(?:-\w+)?")
_REMARK = re.compile(r"(?:^|\s)(?:#|//) ")


class Existence:
    def __init__(self, subject: CheckContext) -> None:
        self._subject = subject
        self._tasks = Tasks(subject)

    @cached_property
    def _manifests(self) -> Manifests:
        return Manifests(self._subject)

    def unknown(self, file: str, old: str, new: str, is_code: bool) -> list[str]:
        """Return the commands, paths, versions and names that the new text brings and the repository lacks."""
        known, texts = set(_TOKEN.findall(old)), tuple(new.split("\n"))
        lines = [Line(file, 0, "", "", texts, index, "" if is_code else None) for index in range(len(texts))]
        found: list[str] = []
        words: set[str] = set()
        for line in lines:
            for call in calls_in(line.text, is_code):
                text = line.text[call.start : call.end]
                if self._tasks.exists(call):
                    known |= {call.tool, "run", *_TOKEN.findall(call.name)}
                # Any program's name counts as a call of a console script.
                elif text not in old and call.runner != "console":
                    found.append(text)
            links = (link for link in path_mentions(line, self._subject) if link.kind != "path")
            found += [
                link.text
                for link in links
                if link.text not in known
                and not any(self._subject.has(link.under(base)) for base in link.bases)
            ]
        for token in {token for line in lines for token in _tokens(line)} - known:
            if version := _VERSION.fullmatch(token):
                found += [] if self._manifests.have_version(version[1]) else [token]
            elif self._is_path(token, file):
                continue
            elif token[0] != "@" and ("/" in token or FILE_NAME.search(token)):
                found.append(token)
            else:
                words.update(filter(None, (part.rstrip("@+-") for part in token.split("/")[0].split("."))))
        return [*found, *unused(words, self._subject)]

    def _is_path(self, token: str, file: str) -> bool:
        path = posixpath.normpath(token.strip("@/") or ".")
        beside = (
            posixpath.normpath(posixpath.join(base, path))
            for base in (posixpath.dirname(file), home_of(file))
        )
        return bool(self._subject.now.meant_by(path)) or any(map(self._subject.has, beside))


def _tokens(line: Line) -> Iterator[str]:
    """Yield the words of code, and those of prose that are shaped like a name."""
    for found, in_code in matches(_TOKEN, line):
        is_name = _SHAPED.search(found[0]) or (in_code and not _REMARK.search(line.text, 0, found.start()))
        if is_name and any(map(str.isalnum, found[0])):
            yield found[0]
