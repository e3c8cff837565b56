"""The files that one commit, or the work tree, has renamed, deleted and added."""

from dataclasses import dataclass

from memorybot.git import OFFLINE
from memorybot.knowledge.history import History
from memorybot.knowledge.tree import Tree
from memorybot.knowledge.work_tree import UNSTORED

# Past this many, git pairs only files of the same name or content. Comparing all would take seconds.
_RENAME_LIMIT = 150


@dataclass(frozen=True)
class Changes:
    """`blobs` has what each added or renamed file came with, by its new path."""

    renamed: dict[str, str]
    deleted: list[str]
    added: list[str]
    blobs: dict[str, str]

    @property
    def is_too_big(self) -> bool:
        return len(self.deleted) * len(self.added) > _RENAME_LIMIT**2


def changes_in(tree: Tree, history: History, commit: str | None) -> Changes:
    fields = iter(_diff(tree, commit))
    changes = Changes({}, [], [], {})
    for facts in fields:
        *_, blob, status = facts.split()
        path = next(fields)
        if status.startswith("R"):
            changes.renamed[path] = next(fields)
            changes.blobs[changes.renamed[path]] = blob
        elif status == "A":
            changes.added.append(path)
            changes.blobs[path] = blob
        else:
            changes.deleted.append(path)
    if commit is None:
        _add_untracked(tree, history, changes)
    return changes


def _add_untracked(tree: Tree, history: History, changes: Changes) -> None:
    """Git does not see a plain `mv` until it is staged."""
    new = [path for path, entry in tree.entries.items() if entry.is_file and entry.sha == UNSTORED]
    changes.added.extend(path for path in new if path not in changes.blobs)
    changes.blobs.update(dict.fromkeys(new, UNSTORED))
    paths = new[:_RENAME_LIMIT]
    ids = tree.repository.run("hash-object", "--", *paths).split() if paths else []
    by_content = dict(zip(ids, paths, strict=True))
    for path in changes.deleted:
        deletion = history.deleted.get(path)
        if deletion and ids.count(deletion.blob) == 1:
            changes.renamed[path] = by_content[deletion.blob]


def diff_of(commit: str | None) -> tuple[str, ...]:
    """The git command that shows what a commit, or the work tree, has changed."""
    return ("diff-tree", "-r", f"{commit}^", commit) if commit else ("diff-index", "HEAD")


def _diff(tree: Tree, commit: str | None) -> list[str]:
    # A partial clone lacks the old content, so only unchanged files can be paired.
    for likeness in ("-M", "-M100%"):
        with tree.repository.suppress_if_incomplete():
            options = ("-z", "--raw", "--no-abbrev", "--diff-filter=ADR", likeness, f"-l{_RENAME_LIMIT}")
            return tree.repository.run(*diff_of(commit), *options, "--", env=OFFLINE).split("\0")[:-1]
    return []
