"""A team's weeks as a row of commands, each of which can be gone back to, and what they leave behind."""

import copy
import io
import json
import os
import shutil
import subprocess
import tarfile
import zlib
from datetime import UTC, datetime, timedelta

from memorybot.review.markers import boxes
from memorybot.store.outbox import DIGESTS, parse, unseal
from memorybot.store.sealing import Opener, find_keys
from tests.support.memory_pr import RULES
from tests.support.team import add_settings, public_key, shared_refs

_KEPT_BY_GITHUB = ("stored_pulls", "comments", "reviews", "brought", "_with_branch")
_TABLES = {
    "sessions": "SELECT id, family, agent, kind, began, ended, turns, imported, digest FROM sessions ORDER BY id",
    "events": "SELECT * FROM events ORDER BY session, rowid",
    "tokens": "SELECT * FROM agent_tokens ORDER BY key",
    "erased": "SELECT * FROM erased ORDER BY name",
    "progress": "SELECT * FROM progress ORDER BY 1, 2",
    "lessons": "SELECT * FROM lessons ORDER BY id",
    "decisions": "SELECT * FROM batches ORDER BY branch",
}


class Story:
    """A team's history, with this many `sessions`, each with `output` lines of commands' output."""

    def __init__(self, project, github, sessions, output=40):
        self.project, self.github, self._sessions = project, github, sessions
        self._output = output
        self._folders = [project.root, github.bare]
        # With one clock, the same work gives the same commits, ledger and bodies.
        self._clock = ("--as-of", (datetime.now(UTC) + timedelta(hours=1)).isoformat())
        os.environ["MEMORYBOT"] = "0"  # A worker would do the next command's work.
        project.cli("init")
        add_settings(project, 'base_branch = "main"')
        project.commit({})
        project.git("push", "-q", "origin", "main")

    def scenes(self):
        """Prepare each step, and yield its name and command. The caller runs that before taking the next."""
        project, github = self.project, self.github
        run, sync = ("run", *self._clock), ("sync", *self._clock)
        sessions = [self._work(number) for number in range(self._sessions)]
        yield "collect", ("collect",)
        project.cli("install", "--share")
        sessions[0].human("and now the shed").agent("Done.").save().fork().human("or the barn").save()
        yield "share", ("share",)
        project.say(*RULES)
        sessions[1].human("and now the gate").save()
        yield "share again", ("share",)
        github.git("update-ref", "refs/memorybot/sessions/leaver", "main")
        project.json("sessions", "--team")
        github.git("update-ref", "-d", "refs/memorybot/sessions/leaver")
        yield "run", run
        yield "run --publish", (*run, "--publish")
        first, second, _ = boxes(github.pulls[0]["body"])
        github.tick(first)
        github.tick(second)
        yield "sync a tick", sync
        github.tick(second, " ")
        github.merge()
        yield "sync a merge", sync
        github.squash()
        project.say("Never prune in frost.", "Always oil the shears.")
        yield "the job", (*run, "--publish", "--job")
        github.close()
        yield "sync a close", sync

    def _work(self, number):
        session = self.project.claude(days_ago=0)
        for step in range(8):
            session.human(f"look at row {number}, tree {step}").shell(
                f"grep -n {step} rows.txt", "a row of pears\n" * (self._output // 8)
            )
        sha = self.project.commit({f"rows/{number % 3}.txt": f"{number}\n"}, f"Plant row {number}")
        self.project.git("push", "-q", "origin", "main")
        return session.commit(sha, f"Plant row {number}").spend("model").save()

    def mark(self):
        """Return a function that takes everything back to this moment. No command changes the home folder."""
        kept = copy.deepcopy({name: getattr(self.github, name) for name in _KEPT_BY_GITHUB})
        copies = {folder: folder.with_name(f"{folder.name}-before") for folder in self._folders}
        _copy(copies.items())

        def go_back():
            with self.github.lock:
                _copy((copied, folder) for folder, copied in copies.items())
                vars(self.github).update(copy.deepcopy(kept))

        return go_back

    def state(self):
        """Return all that is stored, less the times of reading and the runs, which rightly include a killed one."""
        project, github = self.project, self.github
        trees = ("for-each-ref", "--format=%(refname) %(tree)", "refs/heads")
        return (
            {name: project.sql(query) for name, query in _TABLES.items()}
            | {
                "branches": (project.git(*trees), github.git(*trees)),
                "work tree": project.git("status", "--porcelain", "--branch").splitlines()[1:],
                "git's locks": sorted(lock.name for lock in self.git_locks()),
                "pull requests": [
                    [pull[key] for key in ("title", "body", "state", "draft")] for pull in github.pulls
                ],
                "comments": [comment["body"] for comment in github.comments],
            }
            | self._refs()
        )

    def git_locks(self):
        locks = (self.project.root / ".git").rglob("*.lock")
        return [lock for lock in locks if lock.parent != self.project.state]

    def _refs(self):
        keys = find_keys(public_key(self.project))
        contents = {"shared digests": [], "ledger": [], "job's state": None}
        for ref in shared_refs(self.github.bare):
            archive = subprocess.check_output(["git", "archive", ref], cwd=self.github.bare)
            with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
                files = {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}
            if "events.jsonl" in files:
                contents["ledger"] = sorted(files["events.jsonl"].splitlines())
            elif "state" in files:
                opened = json.loads(zlib.decompress(Opener(keys).open(files["state"])))
                contents["job's state"] = (
                    [engine["evidence"] for engine in opened["engines"].values()],
                    opened["lessons"],
                )
            else:
                digests = (
                    parse(unseal(data, Opener(keys), False))
                    for name, data in files.items()
                    if DIGESTS in name
                )
                contents["shared digests"].append([digest.but(collected=None) for digest in digests])
        return contents


def differences(state, expected):
    return [part for part in expected if state[part] != expected[part]]


def _copy(pairs):
    for source, target in pairs:
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target, symlinks=True)
