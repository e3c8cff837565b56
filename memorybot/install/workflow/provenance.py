"""Where the running memorybot came from, by the record that its installer left (PEP 610)."""

from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pydantic import BaseModel, ValidationError

from memorybot.disk import read_file
from memorybot.errors import MemorybotError
from memorybot.git import REMOTE, Repository, remote_address, without_credentials
from memorybot.install.workflow.spec import Source, has_credentials


class _Checkout(BaseModel):
    vcs: str
    commit_id: str


class _Folder(BaseModel):
    editable: bool = False


class _DirectUrl(BaseModel):
    url: str
    subdirectory: str = ""
    vcs_info: _Checkout | None = None
    dir_info: _Folder | None = None


def own_source() -> Source | None:
    """None if it cannot be told. The bare name is no answer: on PyPI it would be someone else's."""
    try:
        installed = metadata.distribution("memorybot")
        record = _DirectUrl.model_validate_json(installed.read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValidationError):
        return None
    commit = record.vcs_info.commit_id if record.vcs_info and record.vcs_info.vcs == "git" else None
    if not (commit or record.dir_info):
        return None
    if record.url.startswith("file:"):
        try:
            return _from_clone(installed, record, commit)
        except MemorybotError:
            return None
    url = _web_url(record.url)
    return Source(_git_spec(url, commit, record.subdirectory)) if url and commit else None


def _from_clone(installed: metadata.Distribution, record: _DirectUrl, commit: str | None) -> Source | None:
    folder = (Path(url2pathname(urlsplit(record.url).path)) / record.subdirectory).resolve()
    if not folder.is_dir():
        return None
    clone = Repository(folder)
    commit = clone.resolve(commit or "HEAD")
    urls = {name: web for name, url in clone.remote_urls().items() if (web := _web_url(url))}
    # An unpacked archive may lie inside some other repository.
    if not (commit and urls and clone.is_tracked(folder / "pyproject.toml")):
        return None
    holders = [
        name for name in urls if clone.run("for-each-ref", "--contains", commit, f"refs/remotes/{name}")
    ]
    remote = min(holders or urls, key=lambda name: name != REMOTE)
    warnings = []
    if not holders:
        warnings.append(
            f"Commit {commit[:10]} of {folder} is not on {remote}. Push it, or the job cannot install it."
        )
    if record.dir_info and clone.has_uncommitted(str(folder)):
        warnings.append(f"{folder} has uncommitted changes, which the job will not have.")
    if record.dir_info and not record.dir_info.editable and _differs(installed, folder):
        warnings.append(
            f"{folder} has changed since memorybot was installed from it, and the job gets its present commit."
            " Install it again to run the same one."
        )
    subdirectory = "/".join(folder.relative_to(clone.root).parts)
    return Source(_git_spec(urls[remote], commit, subdirectory), warnings=tuple(warnings))


def _differs(installed: metadata.Distribution, folder: Path) -> bool:
    """An install from a folder records no commit, so only its files can tell."""
    return any(
        read_file(Path(file.locate()))
        != read_file(folder / file.as_posix().removeprefix("memorybot/_assets/"))
        for file in installed.files or ()
        if file.parts[0] == "memorybot" and file.suffix != ".pyc"
    )


def _web_url(url: str) -> str | None:
    """A runner has no SSH key, and knows none of this machine's host aliases."""
    if url.startswith(("https://", "http://")):
        url = without_credentials(url)
        return None if has_credentials(url) else url
    address = remote_address(url).removeprefix("ssh.")
    host = address.partition("/")[0]
    return f"https://{address}" if host.rpartition(".")[2].isalpha() and "." in host else None


def _git_spec(url: str, commit: str, subdirectory: str) -> str:
    return f"git+{url}@{commit}" + (f"#subdirectory={subdirectory}" if subdirectory else "")
