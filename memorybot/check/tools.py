"""Finds the versions, package managers and dependencies that the project has changed or dropped."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache

from memorybot.check.lines import Line, home_of
from memorybot.check.mentions import Mention, matches
from memorybot.check.names import unused
from memorybot.check.past import Snapshot
from memorybot.check.pins import VERSION, Manifests, Pin, name_before, pins_in, plain_name
from memorybot.check.subject import Subject
from memorybot.knowledge.tree import is_within
from memorybot.records import Finding

# The package managers that can take each other's place, by their lock files.
_RIVALS = (
    {
        "package-lock.json": "npm",
        "yarn.lock": "yarn",
        "pnpm-lock.yaml": "pnpm",
        "bun.lock": "bun",
        "bun.lockb": "bun",
    },
    {"poetry.lock": "poetry", "Pipfile.lock": "pipenv", "pdm.lock": "pdm", "uv.lock": "uv"},
)
_MANAGERS = sorted({manager for rivals in _RIVALS for manager in rivals.values()})
# Publishing, and installing for the whole machine, need no lock file.
_MANAGER = re.compile(
    rf"(?<![\w./@-])({'|'.join(_MANAGERS)})(?![\w/-]|\.\w)"
    r"(?! (?:publish|view|info|login|whoami|pack|\w+ (?:-g|--global))\b)"
    r"(?: run)?(?: [a-z][\w:-]*)?",
    re.IGNORECASE | re.ASCII,
)
_WORD = re.compile(r"(?<![\w./@-])@?[A-Za-z][\w./-]*\w", re.ASCII)
_RUNS = re.compile(r"(?:^\s*(?:\$ )?|`|[&|;] |\b(?:npx|bunx|uvx|exec|run|pnpm|yarn) | -m )$")
_PIN_FILE = re.compile(r"\.nvmrc|\.[a-z]{2,9}-version")
_REACH = 60
_LABELLED = re.compile(r"[-*+| ]*+[\w *]{1,30}+[:|\uff1a][ *]*+v?[\d.]++[ *|]*+")


def stale_tools(subject: Subject) -> Iterator[Finding]:
    manifests = Manifests(subject)
    yield from _versions(subject, manifests)
    yield from _managers(subject)
    yield from _dependencies(subject, manifests)


def _versions(subject: Subject, manifests: Manifests) -> Iterator[Finding]:
    once_named = {pin.name for pin in manifests.earlier} - {""}
    for line in subject.lines:
        for found, in_code in matches(VERSION, line):
            version = found[1]
            names = [name for name in _names_before(line.text, found.start()) if name in once_named]
            # As in "Ktor server 3.2", where the number does the rest.
            if not (names or in_code) and "." in version:
                words = _WORD.findall(line.text, max(found.start() - _REACH, 0), found.start())
                names = [name for name in map(plain_name, words) if name in once_named]
            if not (names or version.count(".") > 1 or _PIN_FILE.search(line.text)):
                continue
            for then in subject.written(line, version):
                if held := [pair for pair in _meant(line, names, then, manifests) if pair[1].fits(version)]:
                    yield from _if_changed(
                        Mention(line, found.start(1), version, "version"), then, held, manifests
                    )
                    break


def _names_before(text: str, end: int) -> Iterator[str]:
    if last := name_before(text, end):
        yield plain_name(last[1])
        if first := name_before(text, last.start()):  # As in "Tailwind CSS 4".
            yield plain_name(first[1] + last[1])


def _meant(line: Line, names: list[str], then: Snapshot, manifests: Manifests) -> list[tuple[str, Pin]]:
    """A version with no name is one of a file that the line names, or after a short label the project's own."""
    pins = manifests.at(then)
    if names:
        return [pair for name in names for pair in pins.get(name, ())]
    is_label = line.language is None and _LABELLED.fullmatch(line.text)
    named = [(path, pin) for pairs in pins.values() for path, pin in pairs if path in line.text]
    return named or (pins.get("", []) if is_label else [])


def _if_changed(
    mention: Mention, then: Snapshot, held: list[tuple[str, Pin]], manifests: Manifests
) -> Iterator[Finding]:
    text, version, home = mention.line.text, mention.text, home_of(mention.line.file)
    path, pin = min(held, key=lambda pair: (pair[0] not in text, not is_within(pair[0], home), len(pair[0])))
    now = manifests.now.get(pin.name, [])
    # It holds while another manifest has it, unless the line names its file or speaks for another folder.
    files = {path} if path in text else {file for file, _ in (now if pin.name else held)}
    scope = home if is_within(path, home) else ""
    holds = any(other.fits(version) for file, other in now if file in files and is_within(file, scope))
    own = sorted({other.version for file, other in now if file == path and other.version})
    # A line that gives the new version too is about the change.
    if holds or not own or own[0] in VERSION.findall(text) or mention.is_negated:
        return
    change = then.loss(
        [path], lambda _, data: pin.name in {p.name for p in pins_in(path, data) if p.fits(version)}
    )
    fix = ".".join(own[0].split(".")[: version.count(".") + 1]) if len(own) == 1 else None
    what = f"is no longer the version{f' of {pin.name}' if pin.name else ''}: `{path}` has {own[0]}"
    yield mention.finding("changed", what, fix, change and change.commit)


def _managers(subject: Subject) -> Iterator[Finding]:
    replaced = cache(lambda home: dict(_replaced(home, subject)))
    for line in subject.lines:
        for found, in_code in matches(_MANAGER, line) if replaced(home_of(line.file)) else ():
            mention = Mention(line, found.start(), found[0 if in_code else 1], "tool")
            lock, heir = replaced(home_of(line.file)).get(found[1].lower(), ("", ""))
            # In prose, npm is the registry too. A line that names both managers may give a choice.
            if (
                not lock
                or (found[1].lower() == "npm" and not in_code)
                or mention.is_negated
                or re.search(rf"\b{heir}\b", line.text.lower())
            ):
                continue
            if then := next(
                (then for then in subject.written(line, mention.text) if lock in then.changed), None
            ):
                change = then.loss([lock], lambda *_: True)
                what = f"is for a package manager that {heir} has replaced: `{lock}` is gone"
                yield mention.finding("changed", what, commit=change and change.commit)


def _replaced(home: str, subject: Subject) -> Iterator[tuple[str, tuple[str, str]]]:
    """Yield each manager whose lock file has made way for another's, with that file and the other manager."""
    for rivals in _RIVALS:
        locks = {
            posixpath.join(base, name): manager for base in (home, "") for name, manager in rivals.items()
        }
        present = [manager for path, manager in locks.items() if path in subject.now]
        for path, manager in locks.items():
            if present and manager not in present and path in subject.past.gone:
                yield manager, (path, present[0])


def _dependencies(subject: Subject, manifests: Manifests) -> Iterator[Finding]:
    # A whole number is as likely a setting's value.
    listed = {pin.name for pin in manifests.earlier if not pin.version.isdigit()}
    dropped = listed - manifests.now.keys() - {"", *_MANAGERS}
    has_other_uses = cache(lambda name: not unused([name], subject))
    for line in subject.lines:
        for found, in_code in (
            matches(_WORD, line) if any(name in line.text.lower() for name in dropped) else ()
        ):
            word, name = found[0], plain_name(found[0])
            if name not in dropped or manifests.mention(name):
                continue
            mention = Mention(line, found.start(), word, "tool")
            is_alone = line.text[found.start() - 1 : found.end() + 1] == f"`{word}`"
            is_command = in_code and (line.language is None or line.is_shell) and not is_alone
            is_run = is_command and _RUNS.search(line.text, 0, found.start())
            is_named = is_alone or (not word.isalpha() if in_code else not word.islower())
            if (
                is_run or (is_named and not (name.isalpha() and has_other_uses(name)))
            ) and not mention.is_negated:
                yield from _if_dropped(mention, name, subject, manifests)


def _if_dropped(mention: Mention, name: str, subject: Subject, manifests: Manifests) -> Iterator[Finding]:
    for then in subject.written(mention.line, mention.text):
        # A package that is gone took its dependencies along, and the line may be about another.
        if held := [path for path, _ in manifests.at(then).get(name, ()) if path in manifests.contents]:
            change = then.loss(held, lambda path, data: any(pin.name == name for pin in pins_in(path, data)))
            what = f"is no longer a dependency in `{change.path if change else held[0]}`"
            yield mention.finding("deleted", what, commit=change and change.commit)
            return
