"""Finds the paths, links and imports that lead nowhere."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from memorybot.check import diagrams
from memorybot.check.lines import Line, home_of
from memorybot.check.mentions import Mention, matches, named_folders
from memorybot.check.past import Past, Snapshot
from memorybot.check.renames import fate_of
from memorybot.check.subject import Subject
from memorybot.knowledge.references import FILE_NAME, PLACEHOLDER, links_in
from memorybot.knowledge.tree import folders_above, is_within
from memorybot.records import Finding
from memorybot.text import CODE_SPAN

# Chinese, Japanese and Korean leave no space around a path.
_LETTER = r"[^\W\u3000-\u9fff\uac00-\ud7af]"
_TOKEN = re.compile(rf"(?:{_LETTER}|[./\\@+-])++")
# What follows one of these continues a glob, a variable or a placeholder.
_UNKNOWN_START = ("*", ">", "}", "]", ")", "$", "~", "%")
_UNKNOWN_END = ("*", "{", "<", "[", "$", "(")
_ODD_PATH = re.compile(r"[\w./@()\[\] +$-]+")
_OPENS_AN_ENTRY = re.compile(r"(?:^\s*(?:[-*+]|\d+\.)|\|) [*`]{0,3}$")


@dataclass(frozen=True)
class PathMention(Mention):
    """In a drawing of a tree, `drawn_in` has the folders above it."""

    drawn_in: str = ""

    @property
    def path(self) -> str:
        text = unquote(self.text) if self.kind == "link" else self.text.replace("\\", "/")
        return posixpath.normpath(posixpath.join(self.drawn_in, text.lstrip("/")))

    @property
    def is_bare(self) -> bool:
        """Whether it is a name alone, which says nothing of its folder."""
        return self.kind == "path" and not self.drawn_in and {"/", "\\"}.isdisjoint(self.text)

    @property
    def is_entry(self) -> bool:
        """Whether it opens a list item or a table's cell, and so is listed and not spoken of."""
        before = self.line.text[: self.column]
        return self.line.language is None and "/" in self.path and bool(_OPENS_AN_ENTRY.search(before))

    @property
    def bases(self) -> list[str]:
        """The folders that it may start from, likeliest first. Agents also try a link from the root."""
        folder, home = posixpath.dirname(self.line.file), home_of(self.line.file)
        is_rooted = self.text.startswith("/") or self.line.text.endswith("mdc:", 0, self.column)
        return list(dict.fromkeys([home if is_rooted else folder, home, *folders_above(home), ""]))

    def under(self, base: str) -> str:
        return posixpath.normpath(posixpath.join(base, self.path))

    def respelled(self, base: str, path: str) -> str | None:
        """Write a path from the root as this one is written. None if more of the line would have to change."""
        text = self.text.replace("\\", "/")
        start = posixpath.normpath(posixpath.join(base, self.drawn_in))
        is_inside = start == "." or is_within(path, start)
        if self.drawn_in and not is_inside:
            return None
        is_relative = is_inside or self.kind != "path" or text.startswith(("./", "../"))
        new = posixpath.relpath(f"/{path}", f"/{start}") if is_relative else path
        if self.kind == "link" and self.line.text[self.column - 1] != "<":
            new = new.translate({ord(mark): f"%{ord(mark):X}" for mark in "% ()"})
        elif " " in new and " " not in text:
            return None
        prefix = "./" if text.startswith("./") and not new.startswith("../") else "/" * text.startswith("/")
        new = prefix + new + "/" * text.endswith("/")
        return new if text == self.text else new.replace("/", "\\")


def stale_paths(subject: Subject) -> Iterator[Finding]:
    mentions = (mention for line in subject.lines for mention in path_mentions(line, subject))
    unproven = []
    for mention in (mention for mention in mentions if not is_there(mention, subject)):
        if meant := _once_meant(mention, subject):
            yield from filter(None, [_gone(mention, *meant, subject)])
        elif finding := _never_there(mention, subject):
            yield finding
        elif mention.is_entry and not subject.now.meant_by(mention.path):
            unproven.append(mention)
    yield from _wrong_from_the_start(unproven, subject)


def path_mentions(line: Line, subject: Subject) -> Iterator[PathMention]:
    """Yield whatever could be a path. History tells which ones are."""
    if line.language is not None and (drawn := diagrams.entries(line.block).get(line.index)):
        column, name, folders = drawn
        top, _, rest = folders.partition("/")
        # A drawing may hang from the name of the repository's own folder.
        is_ours = subject.now.ending_in(top) or subject.past.gone.ending_in(top)
        yield PathMention(line, column, name, "path", folders if is_ours else rest)
        return
    taken: list[range] = []
    for start, target, whole in links_in(line.text) if line.language is None else ():
        taken.append(whole)  # Only a link's target must exist, whatever its label says.
        if target:
            yield PathMention(line, start, target, "link")
    for span in CODE_SPAN.finditer(line.text) if line.language is None else ():
        start, text = span.start() + 1, span[0][1:-1]
        is_name = text.isalpha() and text[0].isupper()
        is_odd = "/" in text and _ODD_PATH.fullmatch(text) and not _TOKEN.fullmatch(text)
        if (is_name or is_odd) and not any(start in part for part in taken):
            odd = PathMention(line, start, text, "path")
            if is_name or subject.now.ending_in(odd.path) or _once_meant(odd, subject):
                taken.append(range(*span.span()))
                yield odd
    for found, is_code in () if line.is_sample else matches(_TOKEN, line):
        if not any(found.start() in part for part in taken) and (mention := _mention(line, found, is_code)):
            yield mention


def _mention(line: Line, found: re.Match[str], is_code: bool) -> PathMention | None:
    start, text = found.start(), found[0].rstrip(".")
    if line.text.endswith(_UNKNOWN_START, 0, start) and (is_code or text.startswith("/")):
        return None
    if is_code and line.text.startswith(_UNKNOWN_END, found.end()):
        text = text[: text.rfind("/") + 1]
    is_import = text.startswith("@") and not is_code
    start, text = (start + 1, text[1:]) if is_import else (start, text)
    # With a slash in front or a backslash, anything but a file is as likely a route, a command or an escape.
    is_doubtful = text.startswith("/") or "\\" in text
    if not (FILE_NAME.search(text) if is_doubtful else re.search(r"[./]", text) and text.strip("./")):
        return None
    return PathMention(line, start, text, "import" if is_import else "path")


def is_there(mention: PathMention, subject: Subject) -> bool:
    """Tell whether it leads somewhere from one of its bases, or from a folder that the text around it names."""
    if any(subject.has(mention.under(base)) for base in mention.bases):
        return True
    if mention.kind != "path" or not (found := subject.now.ending_in(mention.path)):
        return False
    line = mention.line
    rest = f"{line.text[: mention.column]} {line.text[mention.end :]}"
    starts = {path.removesuffix(f"/{mention.path}") for path in found}
    # So does the name of a file that is in that folder, and not at the root.
    files = {span.strip("`") for span in CODE_SPAN.findall(f"{rest} {line.lead}") if "/" not in span}
    beside = (f"{start}/{name}" for start in starts for name in files if name not in subject.now)
    is_named = named_folders(starts, f"{rest} {line.context}") or not subject.files.entries.keys().isdisjoint(
        beside
    )
    return mention.is_bare or bool(is_named)


def _once_meant(mention: PathMention, subject: Subject) -> tuple[Snapshot, str, str] | None:
    """Return when it was written, the folder that it started from, and the path that it was."""
    home, now = home_of(mention.line.file), subject.now
    was_named = subject.past.gone.ending_in(mention.path.replace("../", ""))
    for then in subject.written(mention.line, mention.text) if was_named else ():
        placed = [(base, old) for base in mention.bases if (old := mention.under(base)) in then.gone]
        if mention.kind == "path" and not placed:
            # It may start in any package, so it holds while one has it: one of the file's own, if one had it.
            olds = sorted(then.gone.ending_in(mention.path), key=lambda old: not is_within(old, home))
            scope = home if olds and is_within(olds[0], home) else ""
            if not any(is_within(path, scope) for path in now.ending_in(mention.path)):
                placed = [(old.removesuffix(mention.path).rstrip("/"), old) for old in olds]
        if placed and not (mention.is_bare and placed[0][1] in then.gone.folders):
            return then, *placed[0]
    return None


def _gone(mention: PathMention, then: Snapshot, base: str, old: str, subject: Subject) -> Finding | None:
    if not (fate := fate_of(old, then, subject)):
        return None
    new = fate.successor
    if not fate.is_plain and (mention.is_negated or subject.is_local(old)):
        return None
    if new is None:
        return mention.finding("deleted", "was deleted", commit=fate.commit)
    went_with_its_folder = mention.drawn_in and posixpath.dirname(old) not in subject.now
    if went_with_its_folder and new.endswith(f"/{mention.text.rstrip('/')}"):
        return None
    # A line that gives both names is about the move.
    if new != mention.path and re.search(rf"(?<![\w./-]){re.escape(new)}(?![\w-]|/\w)", mention.line.text):
        return None
    # Several files may have had the name.
    if not fate.is_plain or (base not in mention.bases and len(then.gone.ending_in(mention.path)) > 1):
        return mention.finding("moved", f"is gone, and may have become `{new}`", commit=fate.commit)
    if not mention.is_bare:
        fix = mention.respelled(base, new)
    else:  # A name alone is listed with its neighbours, which it must not have left.
        fix = posixpath.basename(new) if old.split("/")[-2:-1] == new.split("/")[-2:-1] else None
    return mention.finding("moved", f"has moved to `{new}`", fix, fate.commit)


def _never_there(mention: PathMention, subject: Subject) -> Finding | None:
    """Most such paths are examples or yet to be made. A link, an import and a near miss of a real path are not."""
    now, path, line = subject.now, mention.path, mention.line
    places = {mention.under(base): base for base in reversed(mention.bases)}
    if mention.line.language is not None or mention.is_bare or PLACEHOLDER.search(path):
        return None
    if mention.kind != "link" and now.meant_by(path):
        return None
    near = [
        (base, real)
        for real in now.namesakes(path)
        for wanted, base in places.items()
        if real.lower() == wanted.lower() or _lacks_a_folder(wanted, real)
    ]
    is_followed = mention.kind != "path" and FILE_NAME.search(path)
    is_placed = any(posixpath.dirname(wanted) in now.folders for wanted in places)
    if not (len(near) == 1 or (is_followed and is_placed)) or any(map(subject.is_local, places)):
        return None
    is_part_of_code = line.text.count("`", 0, mention.column) % 2 and line.text[mention.column - 1] != "`"
    if mention.kind == "path" and (mention.is_negated or is_part_of_code):
        return None
    if len(near) != 1:
        return mention.finding("missing", "is not in the repository")
    base, real = near[0]
    if real.lower() == mention.under(base).lower():
        return mention.finding(
            "case", f"is spelled `{real}` in the repository", mention.respelled(base, real)
        )
    return mention.finding(
        "missing", f"is not in the repository, which has `{real}`", mention.respelled(base, real)
    )


def _wrong_from_the_start(entries: list[PathMention], subject: Subject) -> Iterator[Finding]:
    """Find the entries for files that were deleted before their lines were written."""
    wanted = {
        mention.under(base) for mention in entries for base in mention.bases if FILE_NAME.search(mention.text)
    }
    inside = sorted(path for path in wanted if not path.startswith(".."))
    deletions = subject.history.log("--diff-filter=D", paths=inside) if inside else []
    commits = {change.path: change.commit for change in reversed(deletions)}
    for mention in entries:
        for base in mention.bases:
            if commit := commits.get(old := mention.under(base)):
                parent = subject.files.repository.resolve(f"{commit}^") or commit
                then = Past(subject.files, subject.history, [parent]).at(parent)
                yield from filter(None, [_gone(mention, then, base, old, subject)])
                break


def _lacks_a_folder(written: str, real: str) -> bool:
    parts = real.split("/")
    return any("/".join(parts[:n] + parts[n + 1 :]) == written for n in range(1, len(parts) - 1))
