"""Says what this clone keeps the check from seeing."""

from collections.abc import Iterator

from memorybot.check.subject import Subject
from memorybot.git import Repository
from memorybot.knowledge.files import Files
from memorybot.knowledge.markdown import TOO_LARGE
from memorybot.text import count, decoded

DEEPEN = "Run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."
UNFILTER = "Clone without `--filter`, or give actions/checkout neither `filter` nor `sparse-checkout`."


class LocalFiles(Files):
    """For `check`, which fetches nothing. `lacking` has the files that it went without, in a partial clone."""

    def __init__(self, repository: Repository, commit: str | None) -> None:
        super().__init__(repository, commit)
        self.lacking: set[str] = set()

    def read(self, path: str) -> bytes | None:
        with self.repository.suppress_if_incomplete():
            return super().read(path)
        self.lacking.add(path)
        return None


def gaps_in_history(subject: Subject) -> Iterator[str]:
    """Ask it after the search, which finds out what is lacking."""
    repository = subject.files.repository
    if not subject.checked:
        return
    if repository.is_shallow():
        yield f"This clone is shallow, so the check misses whatever went stale before its first commit. {DEEPEN}"
    filters = repository.partial_clone_filters()
    if "tree:" in filters:
        yield f"This partial clone lacks old trees, so the check misses most stale references. {UNFILTER}"
    elif "blob:none" in filters:
        yield f"This partial clone lacks old files' contents, so the check misses many stale references. {UNFILTER}"
    elif lacking := subject.lacking | subject.past.lacking:
        remedy = UNFILTER if filters else "`git fsck` shows what is missing."
        yield f"This clone lacks {count(len(lacking), 'version')} of files that the check needs. {remedy}"


def misread(subject: Subject) -> Iterator[str]:
    """The code page is not guessed, since an agent that loads the file would not guess it either."""
    for path in subject.checked:
        try:
            decoded(subject.files.content(path))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            yield f"`{path}` is not UTF-8 at line {line}, so its accented letters are misread. Save it as UTF-8."


def unread(subject: Subject) -> dict[str, str]:
    """Each instruction file that could not be read, and why."""
    reasons = {}
    for path in subject.checked:
        if (data := subject.files.read(path)) is None:
            reasons[path] = "this partial clone lacks it"
        elif not subject.files.document(path).lines and decoded(data, "replace"):
            reasons[path] = f"it {TOO_LARGE}"
    return reasons
