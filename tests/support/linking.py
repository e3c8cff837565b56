"""A developer's day on a clock of its own, so that git's dates and the transcripts' agree."""

from datetime import UTC, datetime, timedelta

from memorybot.collect.link.update import link_sessions
from memorybot.git import Repository
from memorybot.records import Hints
from memorybot.store import open_store
from tests.support.project import git
from tests.support.transcripts import Claude

TEAMMATE = ("-c", "user.email=teammate@example.com")


class Day:
    def __init__(self, project, monkeypatch):
        self.project = project
        self._monkeypatch = monkeypatch
        self.now = datetime.now(UTC) - timedelta(days=20)
        self.wait(0)

    def wait(self, minutes):
        self.now += timedelta(minutes=minutes)
        for role in ("AUTHOR", "COMMITTER"):
            self._monkeypatch.setenv(f"GIT_{role}_DATE", f"@{int(self.now.timestamp())} +0000")

    def git(self, *arguments, folder=None):
        """Runs git five minutes later, and returns the commit that is then checked out."""
        self.wait(5)
        git(folder or self.project.root, *arguments)
        return git(folder or self.project.root, "rev-parse", "HEAD")

    def commit(self, files, message, *options):
        self.project.write(files)
        self.project.git("add", "-A")
        return self.git("commit", "-q", "--allow-empty", "-m", message, *options)

    def clone(self, name, *options):
        folder = self.project.root.with_name(name)
        git(folder.parent, "clone", "-q", *options, self.project.root.as_uri(), name)
        return folder

    def prune(self):
        self.project.git("update-ref", "-d", "ORIG_HEAD")
        self.project.git("reflog", "expire", "--expire=all", "--all")
        self.project.git("gc", "-q", "--prune=now")

    def session(self, **envelope):
        return Agent(self, **envelope).human("go").save()

    def links(self, session, *paths, **hints):
        """Collects, gives the hints, and returns the session's links as (basis, sha, *became)."""
        return [(entry.basis, entry.sha, *entry.became) for entry in self.entries(session, *paths, **hints)]

    def entries(self, session, *paths, **hints):
        self.project.cli("collect", *paths)
        if hints:
            self.hint(**hints)
        with open_store(self.project.root / ".git") as store:
            return store.archive.linked_commits(session.id)

    def hint(self, **hints):
        repository = Repository(self.project.root)
        with open_store(repository.common_dir) as store:
            link_sessions(repository, store, Hints(**hints))


class Agent(Claude):
    def __init__(self, day, cwd=None, **envelope):
        super().__init__(day.project.home, cwd or day.project.root, **envelope)
        self._day = day

    def _now(self):
        return self._day.now.isoformat()

    def edit(self, *names, content=None):
        self._day.wait(1)
        for name in names:
            self._day.project.write({name: content or f"{name} at {self._now()}\n"})
            self.tool("Write", {"file_path": f"{self.cwd}/{name}"}, "Done")
        return self.save()

    def commit(self, message, *options, command=None, quiet=False):
        sha = self._day.commit({}, message, *options)
        subject = message.partition("\n")[0]
        output = "" if quiet else f"[work {sha[:7]}] {subject}"
        self.shell(command or f'git commit {" ".join(options)} -m "{message}"', output).save()
        return sha
