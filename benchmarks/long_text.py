"""Puts long, awkward text wherever people's text comes in, and times the commands that read it.

Each case runs at two sizes, in a temporary repository with an empty HOME. Exits with 1 if a command fails by a
fault of its own, or if its CPU time grows much faster than the text.
Run it from the project's root, as `python -m benchmarks.long_text`.
"""

import argparse
import json
import os
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from types import FrameType

from click.testing import CliRunner

from memorybot.cli.main import main as memorybot
from memorybot.errors import MemorybotError
from tests.support.fake_github import FakeGitHub
from tests.support.project import Project

STEP, PATIENCE, NOTICED = 8, 30, 1.5
GITHUB_LIMIT = 65_536
RULE = "never use tabs in YAML"
# Each is repeated to fill the text, with a number for `{n}`.
SHAPES = {
    "word": "a",
    "spaces": " ",
    "blank lines": "\n",
    "clauses": "always use `src/gone{n}.py`, and ",
    "sentences": "Never call `old_name{n}()` in src/a{n}.py. ",
    "paragraph": "Run `make lint{n}` before you commit, and\n",
    "items": "- Never edit `src/gone{n}.py`; see `src/gone.py`.\n",
    "plain rules": "- Never edit `src/gone{n}.py`.\n",
    "equal items": "- Always run the tests.\n",
    "steps": "{n}. Then run `npm run step{n}`\n",
    "headings": "## Releases {n}\n\nAlways tag release {n}.\n\n",
    "table": "| `src/gone.py` | holds {n} |\n|-|-|\n",
    "fences": "```sh\nmake gone{n}\n```\n",
    "tree": "├── src/gone{n}/\n",
    "nested lists": "- ",
    "nested quotes": "> ",
    "brackets": "[(",
    "links": "[a](src/",
    "marks": "*a _b `c ``d <e ~f ",
    "comments": "<!-- start --> <!-- memorybot-ignore -->\n",
    "imports": "@docs/a{n}.md ",
    "path": "../a/",
    "pipes": "cd a && cat b{n} | ",
    "secrets": "password: token={n} -p ",
}

Commands = Iterator[tuple[str, ...]]


def filled(unit: str, size: int) -> str:
    return "".join(unit.replace("{n}", str(n + 1)) for n in range(size // len(unit)))[:size]


def instructions(project: Project, text: str, _: ExitStack) -> Commands:
    project.commit(
        {"AGENTS.md": f"# Rules\n\n- The entry is `src/gone.py`.\n\n## More\n\nx {text}\n\n{text}x\n"}
    )
    project.git("rm", "-q", "src/gone.py")
    project.commit({})
    yield from (("check",), ("run",), ("review", "--reject", "0"), ("stats",), ("why", "AGENTS.md:3"))


def front_matter(project: Project, text: str, _: ExitStack) -> Commands:
    rule, skill = ".claude/rules/a.md", ".claude/skills/a/SKILL.md"
    project.commit(
        {rule: f"---\npaths: {text}\n---\n- Be kind.\n", skill: f"---\ndescription: {text}\n---\n"}
    )
    yield from (("check",), ("run",))


def manifests(project: Project, text: str, _: ExitStack) -> Commands:
    calls = "- Run `make a`, `just b`, `task c`, `mise run d`, `npm run e`, `poe f` and see `gen/g.py`.\n"
    names = (
        "Makefile",
        "justfile",
        "Taskfile.yml",
        "mise.toml",
        "package.json",
        "pyproject.toml",
        ".gitignore",
    )
    project.commit({"AGENTS.md": calls} | dict.fromkeys(names, text))
    yield ("check",)


def session(project: Project, text: str, _: ExitStack) -> Commands:
    for days_ago in (3, 4):
        said = project.claude(days_ago=days_ago).human(text + "x").agent(text).human(f"{RULE} {text}")
        said.shell(f"make {text}", text, failed=True).shell(text, text).save()
    yield from (("run",), ("search", text[:100_000]), ("stats",))


def commit_message(project: Project, text: str, _: ExitStack) -> Commands:
    project.write({".git/message": f"Fix {text}\n\n{text}x"})
    project.git("commit", "-q", "--allow-empty", "-F", ".git/message")
    yield from (("run",), ("why", "src/gone.py:1"))


def notes(project: Project, text: str, _: ExitStack) -> Commands:
    message = [{"user": "U1", "ts": "1700000000.1", "text": f"{text}x"}]
    settings = 'notes_folder = "notes"\nslack_export = "slack"\n'
    files = {"notes/a.md": f"{text[: len(text) // 3]}x", "slack/all/2023-11-14.json": json.dumps(message)}
    project.commit({".memorybot.toml": settings} | files)
    yield ("run",)


def pull_request(project: Project, text: str, stack: ExitStack) -> Commands:
    text = text[: len(text) * GITHUB_LIMIT // 1_000_000]
    bare = project.root.with_name("origin.git")
    project.git("clone", "-q", "--bare", ".", str(bare))
    project.git("remote", "add", "origin", str(bare))
    github = stack.enter_context(FakeGitHub(bare))
    os.environ.update(GITHUB_API_URL=github.url, GITHUB_REPOSITORY=github.name, GITHUB_TOKEN=github.token)
    github.merged_pull("Add a thing", body=f"{text}x")
    github.comment(f"{text}x")
    yield ("run", "--publish")
    github.edit_body(text + github.pulls[-1]["body"])
    github.comment(f"/memorybot reject {text}\n\n{text}x")
    yield ("sync",)


PLACES = (instructions, front_matter, manifests, session, commit_message, notes, pull_request)


class Overdue(BaseException):
    pass


def measure(place: Callable[..., Commands], text: str, scratch: Path) -> tuple[float, str, str]:
    """CPU seconds, the lines where most of them went, and a fault."""
    lines: Counter[str] = Counter()

    def sample(_: int, frame: FrameType) -> None:
        stack = (f"{outer.f_code.co_filename}:{line}" for outer, line in traceback.walk_stack(frame))
        lines[
            " < ".join([site.rpartition("/memorybot/")[2] for site in stack if "/memorybot/" in site][:3])
        ] += 1
        if time.process_time() - began > PATIENCE:
            signal.signal(signal.SIGVTALRM, signal.SIG_IGN)
            raise Overdue

    path = os.environ["PATH"]
    os.environ.clear()
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=scratch)))
        os.environ.update(PATH=path, HOME=str(home), GIT_CONFIG_NOSYSTEM="1", KF_RULE_CACHE_DIR=str(scratch))
        os.environ.update(MEMORYBOT_EMBEDDINGS="0", MEMORYBOT_DEBUG="1")
        project = Project(home / "project", home)
        project.commit({"AGENTS.md": "# Rules\n", "src/gone.py": "def old_name1(): pass\n", "src/app.py": ""})
        project.say(RULE)
        signal.signal(signal.SIGVTALRM, sample)
        began, fault = time.process_time(), ""
        for command in place(project, text, stack):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05, 0.05)
            try:
                CliRunner().invoke(memorybot, ["-C", str(project.root), *command], catch_exceptions=False)
            except MemorybotError:
                pass
            except (Exception, Overdue) as error:
                fault = f"{command[0]}: {error!r:.100}"
                break
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return time.process_time() - began, max(lines, key=lines.__getitem__, default=""), fault


def main(scratch: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000, help="characters in the longer text")
    parser.add_argument("--place", action="append", choices=[place.__name__ for place in PLACES])
    parser.add_argument("--shape", action="append", choices=SHAPES)
    arguments = parser.parse_args()
    findings = cases = 0
    for place in (place for place in PLACES if place.__name__ in (arguments.place or [place.__name__])):
        measure(place, "warm", scratch)
        slowest = (0.0, "")
        for shape in arguments.shape or SHAPES:
            long, where, fault = measure(place, filled(SHAPES[shape], arguments.size), scratch)
            cases, slowest = cases + 1, max(slowest, (long, shape))
            if fault or long > NOTICED:
                growth = long / measure(place, filled(SHAPES[shape], arguments.size // STEP), scratch)[0]
                if fault or growth > 2 * STEP:
                    findings += 1
                    print(
                        f"  {shape}: {long:.1f} s, {growth:.0f} times as long; {fault} at {where}", flush=True
                    )
        print(f"{place.__name__}: at most {slowest[0]:.1f} s of CPU, for {slowest[1]}", flush=True)
    print(
        f"{findings} of {cases} cases fail, or take over {2 * STEP} times as long for {STEP} times the text"
    )
    return bool(findings)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
