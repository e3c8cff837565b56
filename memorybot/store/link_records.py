"""What linking remembers of commits and sessions. Times are Unix seconds.

Names, paths, subjects and addresses are only ever compared, so they are kept as marks: short hashes.
"""

from memorybot.records import Record
from memorybot.text import fingerprint


def mark(kind: str, *parts: object) -> str:
    return fingerprint(kind, *parts, length=14)


ANY_COMMIT = mark("commit")
# One step with a wrong date must not make all of history recent.
_LONGEST_SESSION = 180 * 86_400


class Making(Record):
    """The reflog's word that a commit was made in this clone.

    `branches` were checked out since the commit before, each until the time given.
    """

    amends: str
    branches: dict[str, int]


class CommitFacts(Record):
    """`files` gives each changed path's new content, or "" if it was deleted.

    `opening` is the start of the subject, and `listed` the subjects and ids that a squash's message lists.
    """

    sha: str
    parents: tuple[str, ...]
    author: str
    authored: int
    committed: int
    opening: str
    subjects: tuple[str, ...]
    listed: tuple[str, ...]
    pull: str
    fixup: bool
    files: dict[str, str]
    making: Making | None = None

    @property
    def authorship(self) -> str:
        """Amend, rebase and cherry-pick all keep this."""
        return mark("authorship", self.author, self.authored)

    @property
    def is_merge(self) -> bool:
        return len(self.parents) > 1

    def marks(self) -> set[str]:
        """What it can be looked up by."""
        family = (mark("child", parent) for parent in self.parents)
        content = (*self.files, *self.files.values(), mark("files", *sorted(self.files)))
        return {ANY_COMMIT, self.authorship, self.pull, *self.subjects, *self.listed, *family, *content} - {
            ""
        }


class CommitCall(Record):
    """A command that committed, or tried to, between `started` and `ended`.

    `sha` is the id that it printed, if any. `typed` is that commit's subject, redacted, if the command holds it.
    """

    started: int
    ended: int
    failed: bool
    amends: bool
    subjects: tuple[str, ...]
    sha: str = ""
    opening: str = ""
    typed: str = ""


class FileEdit(Record):
    """`paths` are the names that the file may have in the repository, whose root a transcript does not give."""

    at: int
    branch: str
    paths: tuple[str, ...]


class Activity(Record):
    """A `local` session ran in this clone; any other may be anyone's. `spans` are when it was at work."""

    local: bool = False
    spans: tuple[tuple[int, int], ...] = ()
    calls: tuple[CommitCall, ...] = ()
    edits: tuple[FileEdit, ...] = ()
    pulls: tuple[str, ...] = ()

    @property
    def began(self) -> int:
        return max(self.spans[0][0], self.ended - _LONGEST_SESSION)

    @property
    def ended(self) -> int:
        return self.spans[-1][1]


class Worker(Record):
    """A stored session, as linking sees it."""

    id: str
    family: str
    cwd: str
    activity: Activity


class Survey(Record):
    """How far history has been read: from `tips` back to the time `floor`."""

    state: str = ""
    shallow: str = ""
    floor: int | None = None
    tips: tuple[str, ...] = ()
