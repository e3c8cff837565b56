"""Reads which session made which commit from `Entire-Checkpoint` trailers and the checkpoints' metadata."""

import json
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

CHECKPOINTS = "entire/checkpoints/v1"
TRAILER = re.compile(rb"^[ \t]*Entire-Checkpoint: *([0-9a-f]{12})[^\n]*\n?", re.MULTILINE)
# Early versions of Entire put the date before the agent's own id.
_DATE_PREFIX = re.compile(r"^\d{4}-\d\d-\d\d-")

Pair = tuple[str, str]


class Git:
    def __init__(self, folder: Path, env: dict[str, str]) -> None:
        self.folder = folder
        self._env = env

    def __call__(self, *arguments: str | Path, stdin: str = "") -> str:
        return self.raw(*arguments, stdin=stdin).decode(errors="replace")

    def raw(self, *arguments: str | Path, stdin: str = "") -> bytes:
        command = ["git", "-C", self.folder, *arguments]
        return subprocess.run(
            command, input=stdin.encode(), env=self._env, stdout=subprocess.PIPE, check=True
        ).stdout

    def objects(self, shas: list[str]) -> dict[str, bytes]:
        data = self.raw("cat-file", "--batch", stdin="".join(f"{sha}\n" for sha in shas))
        contents, position = {}, 0
        for sha in shas:
            end = data.index(b"\n", position)
            header, position = data[position:end].split(), end + 1
            if len(header) == 3:
                contents[sha] = data[position : position + int(header[2])]
                position += int(header[2]) + 1
        return contents


@dataclass
class Truth:
    """The (session, commit) pairs that links are scored against.

    `stated` pairs come from a trailer. `squashed` ones are a squash without trailers and a session that has
    a stated commit in its pull request. A stated or squashed pair is `fair` unless the session touched none
    of the commit's files or the transcript at hand stops before that work.
    """

    stated: set[Pair] = field(default_factory=set)
    squashed: set[Pair] = field(default_factory=set)
    fair: set[Pair] = field(default_factory=set)
    idle: set[Pair] = field(default_factory=set)
    labelled: set[str] = field(default_factory=set)


def with_trailers(source: Git) -> dict[str, bytes]:
    return source.objects(source("rev-list", "--all", "--grep=Entire-Checkpoint:").split())


def read_truth(source: Git, ends: dict[str, datetime]) -> Truth:
    """Return the true pairs. `ends` gives the last step of each session that was replayed."""
    checkpoints = _checkpoints(source)
    # A transcript that ends with the agent's edits can still explain the next checkpoint, but no later one.
    times = defaultdict(list)
    for sessions in checkpoints.values():
        for session, (at, _) in sessions.items():
            times[session].append(at)
    last_fair = {
        name: min((at for at in times[name] if at >= end), default=end) for name, end in ends.items()
    }
    truth = Truth()
    for sha, content in with_trailers(source).items():
        for name in TRAILER.findall(content):
            sessions = checkpoints.get(name.decode(), {})
            if sessions:
                truth.labelled.add(sha)
            for session in sessions.keys() & ends.keys():
                at, touched = sessions[session]
                truth.stated.add((session, sha))
                if touched.isdisjoint(source("diff-tree", "-r", "-c", "-z", "--name-only", sha).split("\0")):
                    truth.idle.add((session, sha))
                elif at <= last_fair[session]:
                    truth.fair.add((session, sha))
    _add_squashes(source, truth, since=min(ends.values()))
    return truth


def _checkpoints(source: Git) -> dict[str, dict[str, tuple[datetime, set[str]]]]:
    """Return each checkpoint's sessions, each with the time and the files that it had touched."""
    rows = (row.split(None, 3) for row in source("ls-tree", "-r", CHECKPOINTS).splitlines())
    blobs = [sha for _, _, sha, path in rows if path.endswith("/metadata.json")]
    checkpoints: dict[str, dict[str, tuple[datetime, set[str]]]] = defaultdict(dict)
    for facts in map(json.loads, source.objects(blobs).values()):
        if "session_id" in facts and "checkpoint_id" in facts:
            session = _DATE_PREFIX.sub("", facts["session_id"])
            at = datetime.fromisoformat(facts["created_at"])
            checkpoints[facts["checkpoint_id"]][session] = (at, set(facts.get("files_touched") or ()))
    return checkpoints


def _add_squashes(source: Git, truth: Truth, since: datetime) -> None:
    pulls = set(source("for-each-ref", "--format=%(refname)", "refs/pull").split())
    for row in source(
        "log", "--no-merges", f"--since={since.isoformat()}", "--format=%H %s", "HEAD"
    ).splitlines():
        squash, number = row.split()[0], re.search(r"\(#(\d+)\)$", row)
        if squash in truth.labelled or not number or (head := f"refs/pull/{number[1]}/head") not in pulls:
            continue
        commits = set(source("rev-list", head, f"^{squash}").split())
        if commits & truth.labelled:
            truth.labelled.add(squash)
            truth.squashed |= {(session, squash) for session, sha in truth.stated if sha in commits}
            truth.fair |= {(session, squash) for session, sha in truth.fair if sha in commits}
