"""Writes the weekly job's workflow, with the source that it installs memorybot from, and reads it back."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memorybot import assets
from memorybot.config import WORKFLOW_FILE
from memorybot.disk import read_file, write_file
from memorybot.errors import MemorybotError
from memorybot.git import Repository
from memorybot.parsing import yaml_value
from memorybot.text import decoded, fingerprint

EXAMPLE_SOURCE = "git+https://HOST/OWNER/memorybot@COMMIT"
SOURCE_VARIABLE = "MEMORYBOT_SOURCE"

# Over SSH, a user name alone is no secret. Elsewhere it is often a token.
_LOGIN = re.compile(r"(?<!ssh)://[^/\s]*@|://(?>[^/\s@\[]*?:(?!\d+/))\S{0,1000}@", re.IGNORECASE)
_SECRET_PARAMETER = re.compile(
    r"[?&][\w-]*(token|key|secret|password|sig|auth|credential)[\w-]*=", re.IGNORECASE
)
_PACKAGE_NAME = re.compile(r"\w[\w.-]*(\[.*\])?\s*([<>=!~].*)?")
_ARCHIVES = (".whl", ".tar.gz", ".zip")

# The checksum tells a person's edit from the text of an older template.
_CHECKSUM_LINE = "# `memorybot init` updates this file until you edit it. Checksum: "
_GIVEN = " # From --from."
_FROM_VARIABLE = f"${{{{ vars.{SOURCE_VARIABLE} }}}}"
_OPENING, _LITERAL_OPENING = "${{", "${{ '$' }}{{"
_PREFIX_CONDITION = re.compile(r"startsWith\(\s*github\.\S{0,100}head[._]ref\s*,\s*'([^']*)'", re.IGNORECASE)


@dataclass(frozen=True)
class InstallSource:
    """What the job gives to pip. It `is_given` if a person chose it, with --from."""

    spec: str
    is_given: bool = False
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Workflow:
    """A workflow file. `text` has LF line ends, no trailing space and no BOM, however it was saved."""

    text: str
    newline: str = "\n"

    @property
    def is_edited(self) -> bool:
        return self.text != _with_checksum(self.text.partition("\n")[2])

    def source(self) -> InstallSource | None:
        value = _lookup(self._document(), "env", SOURCE_VARIABLE)
        if not isinstance(value, str) or value == _FROM_VARIABLE:
            return None
        return InstallSource(value.replace(_LITERAL_OPENING, _OPENING), is_given=f"{_GIVEN}\n" in self.text)

    def branch_prefixes(self) -> list[str]:
        jobs = _lookup(self._document(), "jobs")
        conditions = (str(_lookup(job, "if")) for job in jobs.values()) if isinstance(jobs, dict) else ()
        return _PREFIX_CONDITION.findall("\n".join(conditions))

    def prefix_problem(self, prefix: str) -> MemorybotError | None:
        prefixes = self.branch_prefixes()
        if prefix in prefixes:
            return None
        watched = (
            f"watches branches that start with `{prefixes[0]}`" if prefixes else "names no branch prefix"
        )
        return MemorybotError(
            f"{WORKFLOW_FILE} {watched}, but `branch_prefix` is `{prefix}`, so a tick may start no job.",
            "Run `memorybot init`, and commit the result.",
        )

    def _document(self) -> object:
        try:
            return yaml_value(self.text)
        except ValueError as error:
            raise MemorybotError(
                f"{WORKFLOW_FILE} is not valid YAML: {error}.",
                "Correct it, or move it away and run `memorybot init`.",
            ) from error


def has_credentials(spec: str) -> bool:
    return bool(_LOGIN.search(spec) or _SECRET_PARAMETER.search(spec))


def given_source(text: str, root: Path) -> InstallSource:
    """Check the value of --from, and return it as the job will give it to pip."""
    spec = text.strip()
    if has_credentials(spec):
        raise MemorybotError(
            "--from holds credentials, and the workflow file is for everyone to read.",
            "Give a URL that needs no login, or commit memorybot's wheel and give its path.",
        )
    if not spec or spec.startswith("-") or not spec.isprintable():
        raise MemorybotError(
            "--from must be one line that names a source, without pip's options.",
            f"Give a URL such as {EXAMPLE_SOURCE}, or a path in this repository.",
        )
    if re.match(r"[\w.-]+@[\w.-]+:(?!//)", spec) or re.fullmatch(r"https?://\S+\.git(@\S+)?", spec):
        raise MemorybotError(
            "--from is a URL as git spells it, not as pip does.", f"Write it as {EXAMPLE_SOURCE}."
        )
    if Path(spec).is_absolute() and (path := Path(spec).resolve()).is_relative_to(root):
        spec = f"./{path.relative_to(root).as_posix()}"
    warning = _source_warning(spec, root)
    return InstallSource(spec, is_given=True, warnings=(warning,) if warning else ())


def _source_warning(spec: str, root: Path) -> str | None:
    """Return why the source may not work. It is no error: a team's own runner may have the key or the folder."""
    if "ssh://" in spec:
        return "GitHub's runners have no SSH key to fetch that source with. Give an https URL."
    if "file:" in spec:
        return "GitHub's runners cannot see this machine's files. Give an https URL."
    if "://" in spec:
        if "git+" in spec and not re.search(r"@[0-9a-f]{40}", spec):
            return "That source names no full commit id, so the job runs whatever is pushed there later."
        if "git+" not in spec and not re.split("[?#]", spec)[0].endswith(_ARCHIVES):
            return f"That URL does not end like an archive's. For a repository, write {EXAMPLE_SOURCE}."
        return None
    if _PACKAGE_NAME.fullmatch(spec) and not spec.endswith(_ARCHIVES):
        return (
            f"memorybot is not on PyPI, so `{spec}` may install a stranger's code beside your secrets."
            " Give a URL, or start a path with ./"
        )
    path = (root / spec.partition("[")[0]).resolve()
    if not (path.is_relative_to(root) and path.exists()):
        return f"The job looks for {spec} from this repository's root, and the repository has no such path."
    return None


def source_line(source: InstallSource | None) -> str:
    if source is None:
        return f"{SOURCE_VARIABLE}: {_FROM_VARIABLE}"
    # GitHub expands expressions even inside quotes. A JSON string is a YAML one.
    value = json.dumps(source.spec.replace(_OPENING, _LITERAL_OPENING), ensure_ascii=False)
    excuse = " # zizmor: ignore[obfuscation]" if _OPENING in source.spec else ""
    return f"{SOURCE_VARIABLE}: {value}{excuse}{_GIVEN if source.is_given else ''}"


def prefix_condition(branch_prefix: str) -> str:
    return f"startsWith(github.event.pull_request.head.ref, '{branch_prefix}')"


def render(source: InstallSource | None, branch_prefix: str) -> str:
    values = {"source_line": source_line(source), "prefix_condition": prefix_condition(branch_prefix)}
    return _with_checksum(assets.render("workflow.yml.j2", source=source, **values))


def read_workflow(root: Path) -> Workflow | None:
    path = root / WORKFLOW_FILE
    for place in (path.parent.parent, path.parent, path):
        is_wrong_kind = place.is_dir() if place == path else place.is_file()
        if place.is_symlink() or is_wrong_kind:
            kind = "a symlink" if place.is_symlink() else "in the workflow's way"
            raise MemorybotError(
                f"{place.relative_to(root).as_posix()} is {kind}, and GitHub needs a plain file at {WORKFLOW_FILE}.",
                "Move it away, and run `memorybot init`.",
            )
    data = read_file(path)
    text = decoded(data, "replace")
    if not text.strip():
        return None
    lines = (f"{line.rstrip()}\n" for line in text.rstrip().splitlines())
    return Workflow("".join(lines), "\r\n" if "\r\n" in text else "\n")


def write_workflow(root: Path, workflow: Workflow) -> None:
    path = root / WORKFLOW_FILE
    path.parent.mkdir(parents=True, exist_ok=True)
    write_file(path, workflow.text.replace("\n", workflow.newline).encode(), 0o644)


def _with_checksum(body: str) -> str:
    return f"{_CHECKSUM_LINE}{fingerprint(body, length=12)}\n{body}"


def _lookup(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def workflow_warnings(repository: Repository, branch_prefix: str) -> list[str]:
    """Warn if the workflow would not see the ticks on a branch with this prefix."""
    with suppress(MemorybotError):
        workflow = read_workflow(repository.root)
        if problem := workflow and workflow.prefix_problem(branch_prefix):
            return [str(problem)]
    return []
