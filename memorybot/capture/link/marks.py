"""Marks that transcripts and commits must make in the same way, so that they can be compared."""

import re
import unicodedata

from memorybot.store.link_records import mark
from memorybot.text import one_line, printable

# GitHub and Gitea end a squash's subject with the first; GitLab's number has the other sign.
PULL_SUFFIX = re.compile(r" \([#!](\d{1,9})\)$")
FIXUP_PREFIX = re.compile(r"^(?:(?:fixup|squash|amend)! )+")

_OPENING_LENGTH = 20


def subject_mark(subject: str) -> str:
    """The same for a commit, its fixups and a squash that is named after it."""
    return mark("subject", FIXUP_PREFIX.sub("", PULL_SUFFIX.sub("", one_line(printable(subject)))))


def opening_mark(subject: str) -> str:
    """Survives output that was wrapped or cut."""
    return mark("opening", one_line(printable(subject))[:_OPENING_LENGTH]) if subject else ""


def path_mark(path: str) -> str:
    return mark("path", unicodedata.normalize("NFC", path))


def branch_mark(branch: str) -> str:
    return mark("branch", branch) if branch not in ("", "HEAD") else ""


def author_mark(address: str) -> str:
    return mark("author", address.lower())
