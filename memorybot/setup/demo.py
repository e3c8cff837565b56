"""Builds the sample repository and its transcripts, all written for the demo."""

import json
import tempfile
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

from memorybot import assets
from memorybot.errors import MemorybotError
from memorybot.git import Repository, bot_identity

_SUFFIX = ".j2"
# The last commit, which the third transcript makes.
_SESSION_FILE = "tidepool/units.py"
_SESSION_SUBJECT = "Show heights in feet"
_SESSION_END = timedelta(days=3, hours=9, minutes=10)
# `why` looks for no session behind a commit of the bot's.
_DEVELOPER = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in {"NAME": "Demo", "EMAIL": "demo@example.com"}.items()
}


def build_sample(folder: Path | None) -> tuple[Repository, Path]:
    """Build the sample in an empty or a temporary folder, and return the repository and its transcripts' folder."""
    folder = (folder or Path(tempfile.mkdtemp(prefix="memorybot-demo-"))).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise MemorybotError(
            f"{folder} is not an empty folder.", "Name a new one, or leave it out to use a temporary folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    repository = Repository.create(folder)
    start = datetime.combine(datetime.now(UTC), time(), UTC) - timedelta(days=7)
    commit = None
    for name, template in _templates("repository"):
        path = name.replace("dot-", ".")
        message, at = (
            (_SESSION_SUBJECT, start + _SESSION_END) if path == _SESSION_FILE else (f"Add {path}", start)
        )
        draft = repository.commit_file(commit, path, assets.render(template).encode(), message, at)
        parents = ("-p", commit) if commit else ()
        command = ("commit-tree", "--no-gpg-sign", "-m", message, *parents, f"{draft}^{{tree}}")
        commit = repository.run(*command, env=bot_identity(at) | _DEVELOPER)
    repository.move_branch("main", commit, None)
    repository.run("read-tree", "--reset", "-u", "HEAD")

    transcripts = folder / "transcripts"
    transcripts.mkdir()
    for day, (name, template) in enumerate(_templates("transcripts"), 1):
        text = assets.render(
            template,
            commit=commit,
            cwd=json.dumps(str(folder)),
            day=f"{start + timedelta(days=day):%Y-%m-%d}",
        )
        (transcripts / name).write_text(text, encoding="utf-8")
    return repository, transcripts


def _templates(part: str) -> list[tuple[str, str]]:
    """Return each file's name, and its template's."""
    root = assets.folder("templates") / "demo" / part
    names = sorted(path.relative_to(root).as_posix() for path in root.rglob(f"*{_SUFFIX}"))
    return [(name.removesuffix(_SUFFIX), f"demo/{part}/{name}") for name in names]
