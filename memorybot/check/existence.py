"""Checks that what a model's correction names is in the repository."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from memorybot.check.lines import Line, home_of
from memorybot.check.mentions import matches
from memorybot.check.names import unused
from memorybot.check.pins import Manifests
from memorybot.check.subject import Subject
from memorybot.check.tasks import Tasks
from memorybot.knowledge.commands import calls_in
from memorybot.knowledge.references import FILE_NAME

_TOKEN = re.compile(r"[\w@./+-]*[\w/]", re.ASCII)
_SHAPED = re.compile(r"[\d/_]|\w\.\w|[a-z][A-Z]")
_VERSION = re.compile(r"v?(\d[\d.]*)(?:-\w+)?")
_REMARK = re.compile(r"(?:^|\s)(?:#|//) ")


class Existence:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._tasks = Tasks(subject)

    @cached_property
    def _manifests(self) -> Manifests:
        return Manifests(self._subject)

    def unknown(self, file: str, old: str, new: str, is_code: bool) -> list[str]:
        """Return the commands, paths, versions and names that the new text brings and the repository lacks."""
        known, texts = set(_TOKEN.findall(old)), tuple(new.split("\n"))
        lines = [Line(file, 0, "", "", texts, index, "" if is_code else None) for index in range(len(texts))]
        calls = (
            (call, line.text[call.start : call.end])
            for line in lines
            for call in calls_in(line.text, is_code)
        )
        # Any program's name counts as a call of a console script.
        found = [
            text
            for call, text in calls
            if text not in old and call.runner != "console" and not self._tasks.exists(call)
        ]
        words = set()
        for token in {token for line in lines for token in _tokens(line)} - known:
            if version := _VERSION.fullmatch(token):
                found += [] if self._manifests.have_version(version[1]) else [token]
            elif not self._is_path(token, file):
                is_path = token[0] != "@" and ("/" in token or FILE_NAME.search(token))
                found += [token] if is_path else []
                words |= set() if is_path else set(filter(None, token.split("/")[0].split(".")))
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
        if _SHAPED.search(found[0]) or (in_code and not _REMARK.search(line.text, 0, found.start())):
            yield found[0]
