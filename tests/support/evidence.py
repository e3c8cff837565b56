"""What evidence tests share: a team on GitHub, and a view of what a run gathers."""

from datetime import UTC, datetime

from memorybot.config import load_settings
from memorybot.git import Repository
from memorybot.pipeline.connect import reader
from memorybot.pipeline.evidence import Scope, gather_evidence
from memorybot.store import open_store
from tests.support.fake_github.clock import now, stamp

STANDING = "We always use `pnpm` in this repo."
STANDING_RULE = "Always use `pnpm`."
CORRECTION = "Please use the logger instead of print here."
CORRECTION_RULE = "Use the logger instead of print."


def with_writers(github, *logins):
    github.permissions |= dict.fromkeys(("developer", *logins), "write")
    return github


def pulled(project):
    project.git("pull", "-q", "--ff-only")
    return project


def dated(github, remark, days_ago):
    """Moves a remark, and the last update of its pull request, into the past."""
    for field in remark.keys() & {"created_at", "updated_at", "submitted_at"}:
        remark[field] = stamp(now(days_ago))
    github.pull(remark["number"])["updated_at"] = stamp(now(days_ago))
    return remark


def day(days_ago):
    return now(days_ago).isoformat()


def sources(result):
    return sorted(each["source"] for lesson in result["proposals"] for each in lesson["evidence"])


def bookmark(project):
    return "".join(text for (text,) in project.sql("SELECT bookmark FROM bookmarks"))


def gathered(project, bookmark=""):
    """For the fields of evidence that no command prints."""
    repository = Repository(project.root)
    with open_store(repository.common_dir) as store:
        digests = store.archive.digests()
    scope = Scope(load_settings(project.root), repository.resolve("HEAD"), datetime.now(UTC), None, bookmark)
    return gather_evidence(repository, reader(repository, []), digests, scope)
