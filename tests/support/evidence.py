"""What evidence tests share: a team on GitHub, and a view of what a run gathers."""

from datetime import UTC, datetime

from memorybot.config import load_settings
from memorybot.gather.gather import Scope, gather
from memorybot.git import Repository
from memorybot.review.context import connect_if_possible
from memorybot.store import open_store
from tests.support.fake_github.clock import now, stamp

STANDING = "From now on, always use `pnpm`."
STANDING_RULE = "Always use `pnpm`."
CORRECTION = "Please use the logger instead of print here."
CORRECTION_RULE = "Use the logger instead of print."
# One for each place: a model's answer, what the agent had said, the rest of the message, and the next one.
FRUIT = ["damson", "greengage", "medlar", "sloe"]


def say_amid_fruit(project, message):
    session = project.claude().human("hello").agent("I have sorted the greengage.")
    return session.human(message).agent("Understood.").human("on to the sloe").save()


def fruit_in(data):
    return [name for name in FRUIT if name.encode() in data]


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


def merged(github, days_ago, open_for=1, **fields):
    """With no commits, which makes hundreds of them quick."""
    then = stamp(now(days_ago))
    times = {"updated_at": then, "closed_at": then, "merged_at": then}
    opened = stamp(now(days_ago + open_for))
    return github.add_pull("change", state="closed", created_at=opened, **times | fields)


def busy_week(github):
    """200 merged pull requests, half from forks, with 25 reviewers and two standing rules."""
    reviewers = [f"reviewer-{number}" for number in range(25)]
    with_writers(github, *reviewers)
    merged(github, 7, open_for=900)
    dated(github, github.review_comment(STANDING), 800)
    for number in range(199):
        age = 7 - number / 30
        author = {"by": f"visitor-{number}", "repository": "visitor/orchard"} if number % 2 else {}
        merged(github, age, open_for=number % 40, **author)
        for say in (github.review_comment, github.review_comment, github.comment, github.review):
            dated(github, say(f"The case numbered {number} reads well.", reviewers[number % 25]), age)
    github.pull(1)["updated_at"] = stamp(now(7))
    dated(github, github.review("Never use `var` in this repo.", reviewers[0]), 0.3)


def day(days_ago):
    return now(days_ago).isoformat()


def sources(result):
    return sorted(quote["source"] for lesson in result["proposals"] for quote in lesson["evidence"])


def bookmark(project):
    return "".join(text for (text,) in project.sql("SELECT bookmark FROM bookmarks"))


def gathered(project, bookmark=""):
    """For the fields of evidence that no command prints."""
    repository = Repository(project.root)
    with open_store(repository.common_dir) as store:
        digests = store.archive.digests()
    scope = Scope(load_settings(project.root), repository.resolve("HEAD"), datetime.now(UTC), None, bookmark)
    return gather(repository, connect_if_possible(repository, []), digests, scope)
