"""Reads the versions and dependencies that manifests and pin files give, now and earlier."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from typing import NamedTuple

from memorybot.check.past import Snapshot
from memorybot.check.subject import Subject
from memorybot.text import decoded

_MANIFEST = re.compile(
    r"(?:^|/)(?:(?:package|composer|global|deno)\.json|(?:pyproject|Cargo|\.?mise|libs\.versions)\.toml|go\.mod|Gemfile"
    r"|Pipfile|requirements[\w-]*\.txt|setup\.(?:py|cfg)|pom\.xml|build\.gradle(?:\.kts)?|gradle[\w-]*\.properties"
    r"|mix\.exs|pubspec\.yaml|[^/]+\.(?:[cf]sproj|props|gemspec)|Dockerfile[^/]*|(?:docker-)?compose\.ya?ml"
    r"|\.nvmrc|\.[a-z]+-versions?|rust-toolchain(?:\.toml)?|VERSION)$"
)
# What a file pins where it gives a version and no name.
_PINNED_BY = re.compile(r"\.(nvmrc)|\.([a-z]+)-version|(global)\.json|(rust)-toolchain.*")
_ALIASES = {
    "nvmrc": "node",
    "global": "net",
    "dotnet": "net",
    "golang": "go",
    "postgresql": "postgres",
    **dict.fromkeys(
        ("jdk", "jvm", "jvmtoolchain", "maven.compiler.release", "maven.compiler.source"), "java"
    ),
}
_NAME = r"@?[A-Za-z][\w./-]{0,99}+"
VERSION = re.compile(r"(?:(?<![\w.])v?|(?<=\bnet))(\d{1,4}+(?:\.\d{1,6}+){0,3}+)(?![\w%/]|\.\d)", re.ASCII)
# The name that stands before a version, with only marks and the word "version" between them.
_NAMED = re.compile(
    rf"(?<![\w./-])\.?({_NAME})(?:\[[\w, -]*+\])?(?:[\s\"'`*:=@^~<>{{(|,]|\b(?:version|sdk)\b){{0,20}}+$",
    re.IGNORECASE | re.ASCII,
)
_FILLER = re.compile(r"^requires-|[._-]?version$|\.?js$", re.IGNORECASE)
_UNVERSIONED = re.compile(rf"""(?:[ \t]++["'])?({_NAME})(?:\[[\w, -]*+\])?(?:["'],?)?\r?$""")
_REACH = 150


class Pin(NamedTuple):
    """The `name` is empty for a package's own version, and the `version` for a dependency that takes any."""

    name: str
    version: str

    def fits(self, version: str) -> bool:
        return f"{self.version}.0.0.".startswith(f"{version}.")


# By their names, each with its file.
Pins = dict[str, list[tuple[str, Pin]]]


def plain_name(name: str) -> str:
    """Return the one spelling of `Node.js` and `node`, or of `requires-python` and `Python`."""
    name = _FILLER.sub("", name.rstrip("./-")).lower()
    return _ALIASES.get(name, name)


def name_before(text: str, end: int) -> re.Match[str] | None:
    return _NAMED.search(text, max(end - _REACH, 0), end)


def pins_in(path: str, data: bytes) -> set[Pin]:
    name = posixpath.basename(path)
    return {pin for line in _lines(data) for pin in _line_pins(name, line)}


def _lines(data: bytes) -> list[str]:
    return decoded(data, "replace").splitlines()


@cache
def _line_pins(file_name: str, line: str) -> list[Pin]:
    """Every format gives a name and then its version on one line, so one reader serves all."""
    own, pins = _PINNED_BY.fullmatch(file_name), []
    for found in VERSION.finditer(line):
        named = name_before(line, found.start())
        name = plain_name(named[1]) if named else ""
        if own and name in ("", "channel", "sdk"):
            pins.append(Pin(plain_name(own[own.lastindex or 0]), found[1]))
        elif named or file_name == "VERSION":
            pins.append(Pin(name, found[1]))
    listed = _UNVERSIONED.match(line)
    is_listed = file_name.endswith(".txt") or (file_name.endswith(".toml") and '"' in line)
    return [Pin(plain_name(listed[1]), "")] if listed and is_listed else pins


def _by_name(contents: Iterable[tuple[str, bytes]]) -> Pins:
    found: Pins = defaultdict(list)
    for path, data in contents:
        for pin in sorted(pins_in(path, data)):
            found[pin.name].append((path, pin))
    return dict(found)


class Manifests:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self.contents = dict(subject.contents(list(filter(_MANIFEST.search, subject.code))))
        self.now = _by_name(self.contents.items())
        self.at = cache(self._read)
        self.mention = cache(self._mention)

    @cached_property
    def earlier(self) -> set[Pin]:
        """What any old version had. It rules out most words at little cost."""
        versions = self._subject.past.contents(_MANIFEST.search)
        lines = {(posixpath.basename(path), line) for path, data in versions for line in _lines(data)}
        return {pin for file_name, line in lines for pin in _line_pins(file_name, line)}

    def _read(self, then: Snapshot) -> Pins:
        """Return those of the files that have changed since."""
        return _by_name((path, then.read(path)) for path in then.changed if _MANIFEST.search(path))

    def _mention(self, name: str) -> bool:
        """Tell whether any has the word now, even in a form that is not read as a dependency."""
        word = re.compile(rf"(?i)(?<![\w./-]){re.escape(name)}(?![\w.-])".encode())
        return any(map(word.search, self.contents.values()))

    def have_version(self, version: str) -> bool:
        return any(pin.fits(version) for pins in self.now.values() for _, pin in pins)
