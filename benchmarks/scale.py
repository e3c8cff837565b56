"""Times a first builtin `run` over 1,000 and 10,000 sessions, sealed in 200 clones' refs on a local remote.

The sessions are made from real transcripts, and two in three of their commits land in a copy of a real
repository. It works in a temporary folder with an empty HOME, so it reads no agent logs, settings or keys.
Run it from the project's root, as `python -m benchmarks.scale TRANSCRIPTS REPOSITORY`.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.busy_team import BusyTeam
from memorybot.records import Digest
from memorybot.store import open_store
from memorybot.store.outbox import content_of, file_name
from memorybot.store.sealing import new_private_key, pack, public_half

CLONES = 200
SPAN = timedelta(days=84)
MEMORYBOT = (sys.executable, "-P", "-m", "memorybot")


def git(folder: Path, *arguments: str | Path, stdin: bytes = b"") -> str:
    return subprocess.check_output(["git", "-C", folder, *arguments], input=stdin).decode(errors="replace")


def real_digests(transcripts: Path, folder: Path) -> list[Digest]:
    git(folder.parent, "init", "-q", folder)
    subprocess.run([*MEMORYBOT, "-C", folder, "collect", transcripts], check=True, capture_output=True)
    with open_store(folder / ".git") as store:
        return sorted((digest for digest in store.archive.digests() if digest.turns), key=lambda d: d.session)


def declared_names(origin: Path) -> list[tuple[str, str]]:
    listing = git(origin, "grep", "-IoE", r"^(func|def|fn|function|class) [A-Za-z_]{8,}", "main")
    return [(name, file) for file, name in re.findall(r"^main:(.+):\w+ (\w+)$", listing, re.MULTILINE)]


def commit_text(
    ref: str, at: datetime, message: str, files: Iterable[tuple[str, bytes]], *header: str
) -> bytes:
    """For `git fast-import`. `header` has its mark or its parent."""

    def data(content: bytes) -> bytes:
        return b"data %d\n%b\n" % (len(content), content)

    marks, parents = ("".join(f"{h}\n" for h in header if h.startswith(word)) for word in ("mark", "from"))
    start = f"commit {ref}\n{marks}committer Team <team@example.com> {int(at.timestamp())} +0000\n"
    changes = (f"M 100644 inline {path}\n".encode() + data(content) for path, content in files)
    return b"".join([start.encode(), data(message.encode()), parents.encode(), *changes])


def with_commits_landed(origin: Path, sessions: Sequence[Digest], key: str) -> list[Digest]:
    settings = [(".memorybot.toml", f'share_key = "{key}"\n'.encode())]
    start = datetime.now(UTC) - SPAN
    stream = [commit_text("refs/heads/main", start, "Share sessions", settings, "from refs/heads/main^0")]
    landed = sorted(
        (c for session in sessions for c in session.commits if int(c.sha, 16) % 3), key=lambda c: c.at
    )
    for number, commit in enumerate(landed, 1):
        files = [(f"work/{number % 50}.txt", commit.sha.encode())]
        stream.append(commit_text("refs/heads/main", commit.at, commit.message, files, f"mark :{number}"))
    stream += [b"get-mark :%d\n" % (number + 1) for number in range(len(landed))]
    shas = git(origin, "fast-import", "--quiet", stdin=b"".join(stream)).split()
    real = {commit.sha: sha for commit, sha in zip(landed, shas, strict=True)}
    return [d.but(commits=tuple(c.but(sha=real.get(c.sha, c.sha)) for c in d.commits)) for d in sessions]


def build(folder: Path, repository: Path, models: Sequence[Digest], size: int, key: str) -> str:
    """A remote with every clone's ref, and a fresh clone of it. Returns what they hold."""
    origin, now = folder / "origin.git", datetime.now(UTC)
    git(folder, "init", "-q", "--bare", "-b", "main", origin)
    git(origin, "fetch", "-q", "--no-tags", repository, "HEAD:refs/heads/main")
    team = BusyTeam(models, declared_names(origin))
    starts = (now - timedelta(days=3) - SPAN * (1 - number / size) for number in range(size))
    sessions = [team.session(f"git:{number % CLONES:012x}", at) for number, at in enumerate(starts)]
    sessions = with_commits_landed(origin, sessions, key)
    refs = (
        commit_text(
            f"refs/memorybot/sessions/{clone:016x}",
            now,
            "Share session digests",
            (
                (file_name(session, key), pack(content_of(session), key))
                for session in sessions[clone::CLONES]
            ),
        )
        for clone in range(min(CLONES, size))
    )
    git(origin, "fast-import", "--quiet", stdin=b"".join(refs))
    git(folder, "clone", "-q", origin, "job")
    turns = [turn.text for session in sessions for turn in session.turns]
    megabytes = sum(len(content_of(session)) for session in sessions) / 1e6
    return f"{len(turns):,} turns ({len(set(turns)):,} distinct) in {megabytes:.0f} MB of digests"


def measure(clone: Path, size: int) -> tuple[float, float]:
    """Returns its wall time and its CPU time, with that of the processes that it started."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen([*MEMORYBOT, "-C", clone, "run", "--json"], stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
        if status:
            sys.exit("The run failed.")
        output.seek(0)
        result = json.load(output)
    with open_store(clone / ".git") as store:
        lessons = store.memory.lessons()
    candidates = sum(lesson.is_candidate for lesson in lessons)
    drops = Counter(drop["why"] for drop in result["dropped"]).most_common()
    print(
        f"  {len(lessons) - candidates:,} rules, {candidates:,} candidates, {len(result['proposals'])} proposals"
    )
    print(f"  dropped: {', '.join(f'{number:,} {why}' for why, number in drops)}")
    print(
        f"  {size:,} sessions: {wall:.1f} s, {cpu:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB", flush=True
    )
    return wall, cpu


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", type=Path, help="a folder of real transcripts")
    parser.add_argument("repository", type=Path, help="a git repository with instruction files and docs")
    parser.add_argument("--sessions", type=int, default=10_000, help="the larger size")
    arguments = parser.parse_args()
    key, path, root = new_private_key(), os.environ["PATH"], str(Path(__file__).parents[1])
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(scratch), PYTHONPATH=root, GIT_CONFIG_NOSYSTEM="1")
    os.environ.update(MEMORYBOT_EMBEDDINGS="0", MEMORYBOT_KEY=key)
    models = real_digests(arguments.transcripts.resolve(), scratch / "real")
    times = []
    for size in (arguments.sessions // 10, arguments.sessions):
        (folder := scratch / str(size)).mkdir()
        # In a process of its own: a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as pool:
            built = pool.submit(build, folder, arguments.repository.resolve(), models, size, public_half(key))
            print(f"{size:,} sessions from {len(models)} real ones: {built.result()}", flush=True)
        times.append(measure(folder / "job", size))
    (wall, cpu), (more_wall, more_cpu) = times
    print(
        f"Ten times the sessions take {more_wall / wall:.1f} times as long, {more_cpu / cpu:.1f} in CPU time."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
