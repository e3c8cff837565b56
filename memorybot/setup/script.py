"""The clone's copy of hooks/spool, and the shell commands that call it."""

import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from memorybot import assets
from memorybot.disk import read_file, write_file
from memorybot.git import Repository

HOOKS = ("pre-push", "post-checkout", "post-commit", "post-merge")
# LFS reads 1,024 bytes of a hook and trims them, so it still knows its own if other lines come after this.
PADDING = b" " * 1024 + b"\n"

_HOOK = re.compile(rb'#!/bin/sh\ncommand -v git-lfs [^\n]*\ngit lfs [a-z-]+ "\$@"\n')
# Each LFS command that would add the hooks sets this, wherever the objects are stored.
_HAS_RUN = "lfs.repositoryformatversion"
_FILTER = "filter.lfs.clean"
_TRACKED = ":(attr:filter=lfs)"


def is_hook(content: bytes) -> bool:
    """Whether it is one of LFS's own, with nothing added."""
    return bool(_HOOK.fullmatch(content))


def lines_in_its_place(hook: str, common_dir: str) -> str:
    """For a file that takes the place of LFS's hook. They need nothing of memorybot's, and keep the input."""
    why = "# Git LFS adds no hook where one exists, so this does its part. You need not change anything.\n"
    if hook == "post-commit":  # All that it does is to make lockable files read-only.
        return why + (
            f'if [ -d "{common_dir}/lfs" ] && [ -n "$(git ls-files \':(attr:lockable)\')" ]; then\n'
            '    git lfs post-commit "$@"\n'
            "fi\n"
        )
    if (
        hook == "pre-push"
    ):  # If LFS is set up and its program is missing, the push fails, as with its own hook.
        return why + (
            f"if git config --local {_HAS_RUN} >/dev/null && {{\n"
            "    command -v git-lfs >/dev/null ||\n"
            f"        {{ git config {_FILTER} >/dev/null && [ -n \"$(git ls-files '{_TRACKED}')\" ]; }}\n"
            "}; then\n"
            "    pushed_refs=$(command -p cat)\n"
            '    printf \'%s\\n\' "$pushed_refs" | git lfs pre-push "$@" || exit\n'
            '    [ -z "$pushed_refs" ] || exec <<PUSHED_REFS\n$pushed_refs\nPUSHED_REFS\n'
            "fi\n"
        )
    return ""


def is_in_use(repository: Repository) -> bool:
    """That LFS has run is not enough: a GUI client may ask it about every clone."""
    if not (
        repository.config_scope(_HAS_RUN) and repository.config_scope(_FILTER) and shutil.which("git-lfs")
    ):
        return False
    return any(repository.common_dir.glob("lfs/objects/*")) or bool(
        repository.run("ls-files", "--", _TRACKED)
    )


def own_hooks(repository: Repository) -> dict[str, bytes]:
    """By name, as the installed LFS writes them. With no pattern, `track` changes nothing else."""
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_LFS_TRACK_NO_INSTALL_HOOKS": "0"}
        repository.run("-c", f"core.hooksPath={folder}", "lfs", "track", env=env)
        return {hook: Path(folder, hook).read_bytes() for hook in HOOKS}


GIT_HOOKS = ("post-commit", "post-rewrite", "pre-push")

_NAME = "spool"
_PYTHON = "python"


def needed_hooks(sharing: bool) -> list[str]:
    return [hook for hook in GIT_HOOKS if sharing or hook != "pre-push"]


def deploy(state: Path) -> None:
    state.mkdir(mode=0o700, exist_ok=True)
    write_file(state / _PYTHON, os.fsencode(sys.executable) + b"\n")
    write_file(state / _NAME, _shipped())


def refresh(state: Path) -> None:
    """After an upgrade, the first worker brings the copy up to date."""
    if read_file(state / _NAME) not in (b"", _shipped()):
        write_file(state / _NAME, _shipped())


def withdraw(state: Path) -> None:
    for name in (_NAME, _PYTHON):
        (state / name).unlink(missing_ok=True)


def is_deployed(state: Path) -> bool:
    return (state / _NAME).is_file()


def _shipped() -> bytes:
    return (assets.folder("hooks") / _NAME).read_bytes()


def _common_dir(beside_store: bool) -> str:
    """A hook in git's own folder finds it without asking git, which saves a process."""
    return "${0%/*}/.." if beside_store else "$(git rev-parse --git-common-dir)"


def git_command(hook: str, beside_store: bool = False) -> str:
    """The same in every clone, and harmless where memorybot is not installed, so it may be committed."""
    return f'/bin/sh "{_common_dir(beside_store)}/memorybot/{_NAME}" {hook} 2>/dev/null || :'


def config_command(hook: str) -> str:
    """For git's settings. It asks git only in a linked work tree. Git appends the arguments, which `:` drops."""
    spool = f'"${{GIT_DIR:-.git}}/memorybot/{_NAME}"'
    return f"[ -f {spool} ] && /bin/sh {spool} {hook} 2>/dev/null || {git_command(hook)}"


def git_lines(hook: str, beside_store: bool = False) -> str:
    """For the top of a shell hook. They leave its arguments and its input as they were."""
    call = git_command(hook, beside_store)
    if hook == "post-rewrite":
        call = (
            "memorybot_input=$(command -p cat)\n"
            f"printf '%s\\n' \"$memorybot_input\" | {call}\n"
            "exec <<MEMORYBOT_INPUT\n$memorybot_input\nMEMORYBOT_INPUT"
        )
    # `doctor` must not set off what follows, such as a test suite.
    return f'{call}\n[ -z "${{MEMORYBOT_PROBE:-}}" ] || exit 0\n'


def lfs_lines(hook: str, beside_store: bool = False) -> str:
    """They follow `git_lines` in a file that exists only for memorybot."""
    return lines_in_its_place(hook, _common_dir(beside_store))


def _code(text: str) -> list[str]:
    return [line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")]


def calls_us(text: str, hook: str) -> bool:
    return any(f'/memorybot/{_NAME}" {hook}' in line for line in _code(text))


def begins_with_us(text: str, hook: str) -> bool:
    """Then a probe runs nothing of the person's own."""
    ours = (_code(git_lines(hook, beside_store)) for beside_store in (True, False))
    return any(_code(text)[: len(lines)] == lines for lines in ours)


def is_listed_for_pre_commit(root: Path) -> bool:
    lines = _code(os.fsdecode(read_file(root / ".pre-commit-config.yaml")))
    return any("memorybot-post-commit" in line for line in lines)


def agent_command(state: Path) -> str:
    """By its full path, as a session may end in any folder. It stays silent if the clone is deleted."""
    script = shlex.quote(str(state / _NAME))
    return f"test ! -f {script} || /bin/sh {script} session-end"


def is_agent_command(text: str) -> bool:
    """Whether it is that of any clone."""
    return text.startswith("test ! -f ") and text.replace("'", "").endswith(f"memorybot/{_NAME} session-end")
