"""Whether a file or a folder that looks like a deleted one is that one. Git pairs any two that are half alike."""

import posixpath
import re
from collections.abc import Mapping
from itertools import takewhile

from memorybot.git import OFFLINE
from memorybot.knowledge.changes import Changes, diff_of
from memorybot.knowledge.history import History
from memorybot.knowledge.kinship import are_akin, changed_callers, telling_words
from memorybot.knowledge.listing import COMMON_NAME, Listing
from memorybot.knowledge.tree import Tree

# Every package has these, with much the same in them.
_SCAFFOLD = re.compile(
    r"\.|(?:license|licence|copying|notice|package|package-lock|[jt]sconfig|cargo|pyproject|setup|go|py|pom|build"
    r"|admin|apps|tests|views|urls|__main__|_*version_*|\w+file|[\w-]+\.config|[\w-]+-env)(?:\.|$)",
    re.IGNORECASE,
)
_IMPORT = re.compile(
    r"import |from \w[\w.]* import |use \w+::|using [\w.]+;|#include|package [\w.]+;?$|#!"
    r"|(?:const|var) [^=]{1,80}= require\("
)
_COMMENT = ("#", "//", "/*", "*", "--", "<!--", ";")
_LEGAL = re.compile(r"copyright|licen[sc]e|spdx", re.IGNORECASE)
_LISTING = {"import", "require", "mod", "include", "path", "urls", "js", "ts", "py", "md"}
_MAX_BYTES = 1 << 16
_MAX_READ = 12
# The share of a file's telling lines that another must have, and how many words those must hold.
_ENOUGH = ((1, 3), (2 / 3, 6), (1 / 2, 10), (1 / 5, 25))


class Identity:
    def __init__(self, tree: Tree, history: History, now: Listing) -> None:
        self._tree = tree
        self._history = history
        self._now = now

    def of_file(self, old: str, new: str, changes: Changes) -> bool:
        folders = posixpath.dirname(old), posixpath.dirname(new)
        is_namesake = posixpath.basename(old) == posixpath.basename(new)
        return (
            (is_namesake and _is_same_place(*folders))
            or self._has_one_proof({old: new}, changes)
            or self._has_its_callers(old, new, self._history.deleted[old].commit)
        )

    def of_folder(self, old: str, new: str, heirs: Mapping[str, str], changes: Changes) -> bool:
        """`heirs` are the files that seem to have gone from the one to the other."""
        commit = self._history.deleted[next(iter(heirs))].commit
        return (
            _is_same_place(old, new)
            or self._has_one_proof(heirs, changes)
            or self._has_its_callers(old, new, commit)
        )

    def _has_one_proof(self, heirs: Mapping[str, str], changes: Changes) -> bool:
        if any(_are_named_alike(old, new) for old, new in heirs.items()):
            return True
        deleted, entries = self._history.deleted, self._tree.entries
        own = [old for old in heirs if not self._is_scaffold(old, heirs[old])][:_MAX_READ]
        blobs = {
            new: changes.blobs.get(new) or (entries[new].sha if new in entries else "")
            for new in (heirs[old] for old in own)
        }
        stored = contents(self._tree, {*(deleted[old].blob for old in own), *filter(None, blobs.values())})
        for old in own:
            new = heirs[old]
            before = stored.get(deleted[old].blob, b"")
            after = stored.get(blobs[new]) or self._tree.content(new)
            is_namesake = posixpath.basename(old) == posixpath.basename(new)
            lines = _telling_lines(before)
            if (lines and before == after) or _is_same_text(lines, _telling_lines(after), is_namesake):
                return True
        return False

    def _is_scaffold(self, old: str, new: str) -> bool:
        """While its folder stays, it has not just gone with a package as another came."""
        folder, name = posixpath.split(old)
        is_left = not folder or folder in self._now
        return bool(_SCAFFOLD.match(name)) and name == posixpath.basename(new) and not is_left

    def _has_its_callers(self, old: str, new: str, commit: str | None) -> bool:
        old, new = (posixpath.splitext(each)[0] for each in (old, new))
        own = [word for word in re.findall(r"\w+", old) if word not in re.findall(r"\w+", new)]
        options = ("-p", "-U0", "--diff-filter=M", "--no-ext-diff", "--no-textconv", "--no-color")
        command, paths = diff_of(commit), ("--", ":!*.lock", ":!*-lock.*")
        repository, patch = self._tree.repository, ""
        with repository.suppress_if_incomplete():
            patch = repository.run(*command, *options, f"-S{own[-1]}", *paths, env=OFFLINE) if own else ""
        for hunk in patch.split("\n@@")[1:]:
            rows = hunk.partition("\ndiff ")[0].split("\n")
            before, after = ([row for row in rows if row.startswith(sign)] for sign in "-+")
            # A bare import, or a list of packages, changes so whenever one goes and another comes.
            if any(telling_words(each) - _LISTING for each in changed_callers(before, after, old, new)):
                return True
        return False


def is_rare_name(name: str) -> bool:
    return not (COMMON_NAME.match(name) or _SCAFFOLD.match(name))


def contents(tree: Tree, blobs: set[str]) -> dict[str, bytes]:
    with tree.repository.suppress_if_incomplete():
        return tree.repository.blobs(blobs)
    return {}


def _telling_lines(content: bytes) -> set[str]:
    """Without a licence at the top, imports, and what any stub has."""
    lines = [line.strip() for line in content[:_MAX_BYTES].decode(errors="replace").splitlines()]
    head = list(takewhile(lambda line: not line or line.startswith(_COMMENT), lines))
    body = lines[len(head) :] if any(map(_LEGAL.search, head)) else lines
    return {line for line in set(body) if not _IMPORT.match(line) and telling_words(line)}


def _is_same_text(old: set[str], new: set[str], is_namesake: bool) -> bool:
    shared = old & new
    words = len(telling_words(*shared))
    if is_namesake and shared and 3 * len(shared) >= 2 * len(old):
        return True
    return any(len(shared) >= share * len(old) and words >= least for share, least in _ENOUGH)


def _are_named_alike(old: str, new: str) -> bool:
    (folder, name), (new_folder, new_name) = posixpath.split(old), posixpath.split(new)
    bare, new_bare = (posixpath.splitext(each)[0] for each in (name, new_name))
    if folder == new_folder and bare.lower() == new_bare.lower():
        return True
    return is_rare_name(name) and (name == new_name or are_akin(bare, new_bare))


def _is_same_place(old: str, new: str) -> bool:
    """Whether the one folder is the other, deeper or less deep, or under a like name."""
    olds, news = ([part for part in each.split("/") if part] for each in (old, new))
    if not (olds and news) or are_akin(olds[-1], news[-1]):
        return True
    while olds and news and olds[-1] == news[-1]:
        del olds[-1], news[-1]
    is_nested = olds == news[: len(olds)] or news == olds[: len(news)]
    return is_nested or are_akin(olds[-1], news[-1])
