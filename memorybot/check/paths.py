"""Finds the references that never work for an agent, whatever the repository holds."""

import posixpath
import re
from collections.abc import Iterator

from memorybot.check.lines import Line, Mention, home_of, matches, named_folders
from memorybot.check.past import Past, Snapshot
from memorybot.check.path_mentions import PathMention, path_mentions
from memorybot.check.references import FILE_NAME, PLACEHOLDER
from memorybot.check.renames import fate_of
from memorybot.check.subject import CheckContext
from memorybot.instructions.tree import is_within
from memorybot.records import Finding
from memorybot.redact.personal import without_usual_homes
from memorybot.text import CODE_SPAN

# A page may be built, and `@next.js` is a package.
_FOLLOWED = {
    "link": re.compile(r"\.(?!html)[a-z]{1,4}$"),
    "import": re.compile(r"/[^/]{0,255}\.[a-z]{1,4}$|\.mdc?$"),
}


def stale_paths(subject: CheckContext) -> Iterator[Finding]:
    mentions = (mention for line in subject.lines for mention in path_mentions(line, subject))
    unproven = []
    for mention in (mention for mention in mentions if not _is_there(mention, subject)):
        if meant := _once_meant(mention, subject):
            yield from filter(None, [_gone(mention, *meant, subject)])
        elif finding := _never_there(mention, subject):
            yield finding
        elif mention.is_entry and not subject.now.meant_by(mention.path):
            unproven.append(mention)
    yield from _wrong_from_the_start(unproven, subject)


def _is_there(mention: PathMention, subject: CheckContext) -> bool:
    """Tell whether it leads somewhere from one of its bases, or from a folder that the text around it names."""
    if any(subject.has(mention.under(base)) for base in mention.bases):
        return True
    if mention.kind != "path" or not (found := subject.now.ending_in(mention.path)):
        return False
    line = mention.line
    if (
        mention.is_bare
        and not mention.is_argument
        and any(is_within(path, home_of(line.file)) for path in found)
    ):
        return True
    rest = f"{line.text[: mention.column]} {line.text[mention.end :]}"
    starts = {path.removesuffix(f"/{mention.path}") for path in found}
    # A file names its folder too, unless the root has one of that name.
    files = {span.strip("`") for span in CODE_SPAN.findall(f"{rest} {line.lead}") if "/" not in span}
    beside = (f"{start}/{name}" for start in starts for name in files if name not in subject.now)
    return bool(named_folders(starts, f"{rest} {line.context}")) or any(
        path in subject.files.entries for path in beside
    )


def _once_meant(mention: PathMention, subject: CheckContext) -> tuple[Snapshot, str, str] | None:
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


def _gone(mention: PathMention, then: Snapshot, base: str, old: str, subject: CheckContext) -> Finding | None:
    if not (fate := fate_of(old, then, subject)):
        return None
    new = fate.successor
    # If git now ignores it, each checkout may make its own, unless the same name lives on elsewhere.
    keeps_its_name = fate.is_plain and posixpath.basename(old) == posixpath.basename(new or "")
    if (mention.is_negated and not fate.is_plain) or (subject.is_local(old) and not keeps_its_name):
        return None
    if new is None:
        return mention.finding("deleted", "was deleted", commit=fate.commit)
    went_with_its_folder = mention.drawn_in and posixpath.dirname(old) not in subject.now
    if went_with_its_folder and new.endswith(f"/{mention.text.rstrip('/')}"):
        return None
    # A line that gives both names is about the move.
    if new != mention.path and _names(mention.line, new):
        return None
    # Several files may have had the name.
    if not fate.is_plain or (base not in mention.bases and len(then.gone.ending_in(mention.path)) > 1):
        return mention.finding("moved", f"is gone, and may have become `{new}`", commit=fate.commit)
    if mention.is_argument or not mention.is_bare:
        fix = mention.respelled(base, new)
    else:  # A name alone is listed with its neighbours, which it must not have left.
        fix = posixpath.basename(new) if old.split("/")[-2:-1] == new.split("/")[-2:-1] else None
    return mention.finding("moved", f"has moved to `{new}`", fix, fate.commit)


def _names(line: Line, path: str) -> bool:
    return bool(re.search(rf"(?<![\w./-]){re.escape(path)}(?![\w-]|/\w)", line.text))


def _never_there(mention: PathMention, subject: CheckContext) -> Finding | None:
    """Most such paths are examples or yet to be made. A link, an import and a near miss of a real path are not."""
    now, path, is_plain = subject.now, mention.path, mention.kind == "path"
    if (
        mention.line.language is not None
        or mention.is_bare
        or mention.is_argument
        or PLACEHOLDER.search(path)
    ):
        return None
    if mention.kind != "link" and now.meant_by(path):
        return None
    places = {mention.under(base): base for base in reversed(mention.bases)}
    near = {
        real: base
        for real in now.namesakes(path)
        for wanted, base in places.items()
        if real.lower() == wanted.lower()
        or _lacks_a_folder(wanted, real)
        or (not is_plain and path.startswith("../") and real == path.replace("../", ""))
    }
    is_followed = not is_plain and _FOLLOWED[mention.kind].search(path)
    is_placed = any(posixpath.dirname(wanted) in now.folders for wanted in places)
    if not (len(near) == 1 or (is_followed and is_placed)) or any(map(subject.is_local, places)):
        return None
    if len(near) != 1:
        return mention.finding("missing", "is not in the repository")
    ((real, base),) = near.items()
    fix = mention.respelled(base, real)
    if is_plain and (mention.is_negated or _names(mention.line, real)):
        return None
    if real.lower() == mention.under(base).lower():
        return mention.finding("case", f"is spelled `{real}` in the repository", fix)
    return mention.finding("missing", f"is not in the repository, which has `{real}`", fix)


def _wrong_from_the_start(entries: list[PathMention], subject: CheckContext) -> Iterator[Finding]:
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


_HOME_PATH = re.compile(r"(?<![\w.~/-])(?:[A-Za-z]:)?[/\\](?:Users|home)[/\\]++\w[^\s`\"')|,;]*+")
# Claude Code takes all up to the next space for the path.
_PUNCTUATED_IMPORT = re.compile(r"(?<!\S)@([\w./-]*\w)([^\w\s#*`<\[\\/]++)(?!\S)")
_READS_IMPORTS = re.compile(r"(?:^|/)(?:CLAUDE(?:\.local)?\.md$|\.claude/rules/)")


def unusable_references(subject: CheckContext) -> Iterator[Finding]:
    files = subject.files
    importing = files.loaded(
        [real for path in files.ours if _READS_IMPORTS.search(path) and (real := files.real(path))]
    )
    for line in subject.lines:
        for found, _ in matches(_HOME_PATH, line):
            mention = Mention(line, found.start(), found[0].rstrip(".:"), "path")
            if _is_someones(mention.text) and not mention.is_negated:
                yield mention.finding("personal", "is in one person's home folder, which nobody else has")
        for found, in_code in matches(_PUNCTUATED_IMPORT, line) if line.file in importing else ():
            if not in_code and files.real(posixpath.join(posixpath.dirname(line.file), found[1])):
                what = (
                    f"is not imported, since Claude Code reads the `{found[2]}` after it as part of its name"
                )
                yield Mention(line, found.start(1), found[1], "import").finding("disabled", what)


def _is_someones(path: str) -> bool:
    # `/home/settings` may be a route, but with more after it, it is taken for a home.
    path = re.sub(r"^/home(?=/[^/]+/.)", "/Users", path)
    return without_usual_homes(path) != path and not PLACEHOLDER.search(path) and "..." not in path
