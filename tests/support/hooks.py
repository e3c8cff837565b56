"""Firing hooks as git and the agents do, and seeing what they did."""

import json
import os
import shlex
import shutil
import stat
import subprocess
import sys

IDENTITY = ("-c", "user.name=Developer", "-c", "user.email=developer@example.com")


def try_git(folder, *arguments, env=None):
    """For when the exit code or the hooks' output matters."""
    command = [shutil.which("git"), *IDENTITY, *arguments]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)


def exercise(project):
    """Two commits, a rewrite and a push."""
    project.commit({}, "One")
    try_git(project.root, "commit", "--allow-empty", "--amend", "-m", "Two")
    return try_git(project.root, "push", "origin", "main")


def executable(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    path.chmod(0o755)
    return path


def end_session(project, payload=b"{}", settings=".claude/settings.local.json", env=None, cwd=None):
    entry = json.loads((project.root / settings).read_text())["hooks"]["SessionEnd"][-1]
    done = subprocess.run(
        ["/bin/sh", "-c", entry["hooks"][0]["command"]],
        cwd=cwd or project.root,
        input=payload,
        env=env,
        capture_output=True,
        check=False,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def use_python(state, script):
    """Names another interpreter for the worker, as an install from elsewhere would."""
    (state / "python").write_text(f"{executable(state.parent / 'python', '#!/bin/sh' + chr(10) + script)}\n")


def hold_events(state):
    """With no worker, the events stay in the spool to be looked at."""
    use_python(state, "exit 0\n")


def count_workers(state):
    log = state.parent / "starts"
    use_python(state, f'echo >>{shlex.quote(str(log))}\nexec {shlex.quote(sys.executable)} "$@"\n')
    return lambda: len(log.read_text())


def spooled(state):
    events = state / "events"
    return [line.split()[0] for line in events.read_text().splitlines()] if events.exists() else []


def snapshot(*folders):
    """Every file, link and folder with its mode, but for memorybot's own folder and git's bookkeeping."""
    entries = {}
    for path in (path for folder in folders for path in folder.rglob("*")):
        if "/.git/memorybot" in path.as_posix() or path.name in ("index", ".cache"):
            continue
        content = os.fspath(path.readlink()) if path.is_symlink() else path.is_file() and path.read_bytes()
        entries[path] = (content, stat.filemode(path.lstat().st_mode))
    return entries
