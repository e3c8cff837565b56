"""Runs the committed workflow against the fake GitHub, as a runner that starts empty would."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from memorybot.config import WORKFLOW_FILE
from tests.support.expressions import expand, holds
from tests.support.project import git

APP_TOKEN = "the-apps-token"

_ROOT = Path(__file__).parents[2]
_GUARDS = ("GIT_CONFIG_NOSYSTEM", "GIT_ALLOW_PROTOCOL", "GIT_CEILING_DIRECTORIES", "KF_RULE_CACHE_DIR")
_START = """
import sys
sys.modules["pytest"] = None  # Or time_machine would import it, for its plugin.
import time_machine
sys.path.insert(0, {root!r})
time_machine.travel({now}).start()
from memorybot.__main__ import start
start()
"""


@dataclass
class Step:
    """`name` is a script's id, or else the script or the action. `given` is its `env:` and `with:`."""

    name: str
    given: dict


@dataclass
class Job:
    name: str
    workspace: Path
    group: str
    code: int = 0
    log: str = ""
    summary: str = ""
    steps: list[Step] = field(default_factory=list)


class Runner:
    """`program` is a shell script to run in memorybot's place. `is_fork` makes the repository a fork."""

    def __init__(self, github, tmp_path, secrets=None, variables=None, program=None, is_fork=False):
        self.github = github
        self.tmp_path = tmp_path
        self.secrets = dict(secrets or {})
        self.variables = dict(variables or {})
        self.program = program
        self.is_fork = is_fork

    def trigger(self, event_name, action=None, pull=None):
        """The jobs that ran, in the file's order."""
        branch = git(self.github.bare, "symbolic-ref", "--short", "HEAD")
        workflow = yaml.safe_load(git(self.github.bare, "show", f"refs/heads/{branch}:{WORKFLOW_FILE}"))
        if not _listens(workflow[True], event_name, action):  # YAML 1.1 reads `on` as true.
            return []
        repository = {"full_name": self.github.name, "default_branch": branch, "fork": self.is_fork}
        contexts = {
            "vars": self.variables,
            "github": {
                "event_name": event_name,
                "event": {"action": action, "pull_request": pull, "repository": repository},
                "ref": f"refs/pull/{pull['number']}/merge" if pull else f"refs/heads/{branch}",
                "repository": self.github.name,
                "api_url": self.github.url,
                "server_url": self.github.url,
                "token": self.github.token,
            },
        }
        is_from_fork = pull and (pull["head"]["repo"] or {}).get("full_name") != self.github.name
        secrets = {} if is_from_fork else self.secrets
        return [
            _Machine(self, workflow, name, contexts | {"secrets": secrets, "steps": {}}).run()
            for name, job in workflow["jobs"].items()
            if holds(job.get("if", True), contexts)
        ]


def _listens(triggers, event_name, action):
    if event_name != "pull_request" or event_name not in triggers:
        return event_name in triggers
    return action in (triggers[event_name] or {}).get("types", ("opened", "synchronize", "reopened"))


class _Machine:
    """One job's folders and steps."""

    def __init__(self, runner, workflow, name, contexts):
        self.runner = runner
        self.github = runner.github
        self.workflow = workflow
        self.definition = workflow["jobs"][name]
        self.contexts = contexts
        self.folder = Path(tempfile.mkdtemp(prefix=f"job-{name}-", dir=runner.tmp_path))
        for folder in ("workspace", "home", "temp", "bin"):
            (self.folder / folder).mkdir()
        self.job = Job(name, self.folder / "workspace", expand(self.definition.get("concurrency"), contexts))

    def run(self):
        self.github.token_permissions = dict(self.definition.get("permissions", self.workflow["permissions"]))
        own_token = self.github.token
        try:
            for step in self.definition["steps"]:
                if self.job.code == 0 and holds(step.get("if", True), self.contexts):
                    self._run_step(step)
        finally:
            self.github.token = own_token
        return self.job

    def _expanded(self, *tables):
        return {key: expand(value, self.contexts) for table in tables for key, value in (table or {}).items()}

    def _run_step(self, step):
        env = self._expanded(self.workflow.get("env"), self.definition.get("env"), step.get("env"))
        if "run" in step:
            script = expand(step["run"], self.contexts)
            self.job.steps.append(Step(step.get("id", script), env))
            if step.get("id") != "install":
                self._run_script(script, env)
            return
        action, _, revision = step["uses"].partition("@")
        stand_ins = {
            "actions/checkout": self._check_out,
            "actions/create-github-app-token": self._act_as_app,
            "astral-sh/setup-uv": lambda inputs: None,
        }
        assert action in stand_ins, f"no stand-in for the action {action}"
        assert re.fullmatch(r"[0-9a-f]{40}", revision), f"{action} is not pinned"
        inputs = self._expanded(step.get("with"))
        self.job.steps.append(Step(action, env | inputs))
        self.contexts["steps"][step.get("id")] = {"outputs": stand_ins[action](inputs)}

    def _check_out(self, inputs):
        """As the action does, with a fetch and not a clone: no origin/HEAD, and no refs/memorybot."""
        ref = inputs.get("ref") or self.contexts["github"]["ref"]
        ref = ref if ref.startswith("refs/") else f"refs/heads/{ref}"
        name = ref.removeprefix("refs/heads/")
        landing = f"refs/remotes/origin/{name}"
        depth = int(inputs.get("fetch-depth", 1))
        extent = (
            [f"--depth={depth}"]
            if depth
            else ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"]
        )
        workspace = self.job.workspace
        git(workspace, "init", "-q")
        git(workspace, "remote", "add", "origin", self.github.bare.as_uri())
        git(workspace, "fetch", "-q", "--no-tags", "origin", f"+{ref}:{landing}", *extent)
        git(workspace, "checkout", "-q", *(("-B", name) if name != ref else ()), landing)

    def _act_as_app(self, inputs):
        if not (inputs["client-id"] and inputs["private-key"]):
            self.job.code = 1
            self.job.log += "The App's client id or private key is empty.\n"
            return None
        # The fake knows one token at a time, so it now refuses a step that uses the job's own.
        self.github.token = APP_TOKEN
        self.github.token_permissions = {
            name.removeprefix("permission-"): level
            for name, level in inputs.items()
            if name.startswith("permission-")
        }
        return {"token": APP_TOKEN}

    def _run_script(self, script, env):
        self._write_shim()
        summary = self.folder / "summary.md"
        summary.write_text("")
        done = subprocess.run(
            ["bash", "-e", "-c", script],
            cwd=self.job.workspace,
            env=self._environment(summary)
            | env
            | {"MEMORYBOT_EMBEDDINGS": "0"},  # No test downloads a model.
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            check=False,
        )
        self.job.code = done.returncode
        self.job.log += done.stdout
        self.job.summary += summary.read_text()

    def _write_shim(self):
        start = _START.format(root=str(_ROOT), now=time.time())
        program = self.runner.program or f'exec {shlex.join([sys.executable, "-P", "-c", start])} "$@"'
        shim = self.folder / "bin/memorybot"
        shim.write_text(f"#!/bin/sh\n{program}\n")
        shim.chmod(0o755)

    def _environment(self, summary):
        facts = ("event_name", "ref", "repository", "api_url", "server_url")
        return {
            **{name: os.environ[name] for name in _GUARDS},
            **{f"GITHUB_{name.upper()}": self.contexts["github"][name] for name in facts},
            "PATH": f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.folder / "home"),
            "LANG": "C.UTF-8",
            "CI": "true",
            "TMPDIR": str(self.folder / "temp"),
            "RUNNER_TEMP": str(self.folder / "temp"),
            "GITHUB_ACTIONS": "true",
            "GITHUB_WORKSPACE": str(self.job.workspace),
            "GITHUB_STEP_SUMMARY": str(summary),
        }
