"""The demo's repository as a team would have it: shared, proposed on by the job, and decided."""

import shutil

from tests.support.memory_pr import ids_in
from tests.support.project import Project, cli, git

ACCEPTED = "Never use `time.sleep` in tests."
REJECTED = "Store heights in metres."
PUT_OFF = "Never open PRs against `production`, because every merge deploys."
REASON = "the linter checks that"
SESSIONS = {"spring-tides": 4, "stale-cache": 3, "tidal-units": 3}


def demo_team(home, origin):
    """A clone that has shared the demo's sessions. It lies in `home`, so that it stores no path but `~`."""
    root, made = home / "tidepool", home / "made"
    cli("demo", root)
    root.rename(made)
    git(made, "push", "-q", "--force", str(origin), "main")
    clone = Project(root, home, clone_of=origin)
    shutil.move(made / "transcripts", root)
    clone.cli("init", "--from", "vendor/memorybot")
    shutil.rmtree(root / ".github")
    clone.commit({}, "Set memorybot up")
    clone.git("push", "-q")
    clone.cli("collect", root / "transcripts")
    clone.cli("install", "--share")
    clone.cli("share")
    return clone


def decide(clone, github, proposed):
    """Returns what the last `sync` says."""
    ids = ids_in(proposed)
    github.tick(ids[ACCEPTED])
    github.comment(f"/memorybot reject {ids[REJECTED]} {REASON}\n/memorybot later {ids[PUT_OFF]}")
    clone.cli("sync")
    github.merge()
    done = clone.json("sync")
    clone.git("pull", "-q")
    return done
