"""Works out where this memorybot was installed from, so that the workflow can install the same one."""

from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pydantic import AliasPath, BaseModel, Field, ValidationError

from memorybot.disk import read_file
from memorybot.errors import MemorybotError
from memorybot.git import REMOTE, Repository, remote_address, without_credentials
from memorybot.team.workflow import InstallSource, has_credentials


class _DirectUrl(BaseModel):
    """The parts of an installer's direct_url.json (PEP 610) that tell the source."""

    url: str
    subdirectory: str = ""
    vcs: str = Field("", validation_alias=AliasPath("vcs_info", "vcs"))
    commit: str | None = Field(None, validation_alias=AliasPath("vcs_info", "commit_id"))
    dir_info: dict[str, object] | None = None


def own_source() -> InstallSource | None:
    """Return the source, or None if it cannot be told. The bare name would be someone else's on PyPI."""
    try:
        installed = metadata.distribution("memorybot")
        record = _DirectUrl.model_validate_json(installed.read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValidationError):
        return None
    commit = record.commit if record.vcs == "git" else None
    if not commit and record.dir_info is None:
        return None
    if record.url.startswith("file:"):
        try:
            return _from_clone(installed, record, commit)
        except MemorybotError:
            return None
    url = _web_url(record.url)
    return InstallSource(_git_spec(url, commit, record.subdirectory)) if url and commit else None


def _from_clone(
    installed: metadata.Distribution, record: _DirectUrl, commit: str | None
) -> InstallSource | None:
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
    if record.dir_info is not None and clone.has_uncommitted(str(folder)):
        warnings.append(f"{folder} has uncommitted changes, which the job will not have.")
    if record.dir_info is not None and not record.dir_info.get("editable") and _differs(installed, folder):
        warnings.append(
            f"{folder} has changed since memorybot was installed from it, and the job gets its present commit."
            " Install it again to run the same one."
        )
    subdirectory = "/".join(folder.relative_to(clone.root).parts)
    return InstallSource(_git_spec(urls[remote], commit, subdirectory), warnings=tuple(warnings))


def _differs(installed: metadata.Distribution, folder: Path) -> bool:
    """Return whether the installed files differ from the folder's. Such an install records no commit."""
    return any(
        read_file(Path(file.locate()))
        != read_file(folder / file.as_posix().removeprefix("memorybot/_assets/"))
        for file in installed.files or ()
        if file.parts[0] == "memorybot" and file.suffix != ".pyc"
    )


def _web_url(url: str) -> str | None:
    """Return the remote as an HTTP URL: a runner has no SSH key, and knows none of this machine's host aliases."""
    if url.startswith(("https://", "http://")):
        url = without_credentials(url)
        return None if has_credentials(url) else url
    address = remote_address(url).removeprefix("ssh.")
    host = address.partition("/")[0]
    return f"https://{address}" if host.rpartition(".")[2].isalpha() and "." in host else None


def _git_spec(url: str, commit: str, subdirectory: str) -> str:
    return f"git+{url}@{commit}" + (f"#subdirectory={subdirectory}" if subdirectory else "")
