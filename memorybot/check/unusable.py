"""Finds the references that never work for an agent, whatever the repository holds."""

import posixpath
import re
from collections.abc import Iterator

from memorybot.check.mentions import Mention, matches
from memorybot.check.subject import Subject
from memorybot.knowledge.references import PLACEHOLDER
from memorybot.records import Finding
from memorybot.redact.personal import without_usual_homes

_HOME_PATH = re.compile(r"(?<![\w.~/-])(?:[A-Za-z]:)?[/\\](?:Users|home)[/\\]++\w[^\s`\"')|,;]*+")
# Claude Code takes all up to the next space for the path.
_PUNCTUATED_IMPORT = re.compile(r"(?<!\S)@([\w./-]*\w)([^\w\s#*`<\[\\/]++)(?!\S)")
_READS_IMPORTS = re.compile(r"(?:^|/)(?:CLAUDE(?:\.local)?\.md$|\.claude/rules/)")


def unusable_references(subject: Subject) -> Iterator[Finding]:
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
