"""Stands in for `claude` and `codex`: logs how it was started, and prints what a test has left for it."""

import json
import sys

from tests.support.hooks import executable

_PROGRAM = """\
import json, os, pathlib, signal, subprocess, sys

here = pathlib.Path(sys.argv[0])
here.with_suffix(".started").touch()
if sys.argv[1] == "debug":
    print(json.dumps({"models": [{"slug": "big", "tool_mode": "code_mode_only"}]}))
    sys.exit()
if "status" in sys.argv:
    print(here.with_suffix(".login").read_text())
    sys.exit()
call = {"arguments": sys.argv[1:], "prompt": sys.stdin.read(), "cwd": os.getcwd(), "found": os.listdir()}
call["env"] = dict(os.environ)
if here.name == "codex":
    home = pathlib.Path(os.environ["CODEX_HOME"])
    call["home"] = {file.name: file.read_text() for file in home.iterdir() if file.is_file()}
with open(here.with_suffix(".log"), "a") as log:
    log.write(json.dumps(call) + "\\n")
if call["prompt"] == "hang":
    helper = subprocess.Popen(["sleep", "300"])
    here.with_suffix(".part").write_text(str(helper.pid))
    here.with_suffix(".part").rename(here.with_suffix(".pid"))
    signal.pause()
output, errors, code = json.loads(here.with_suffix(".json").read_text())
print(output)
print(errors, file=sys.stderr)
sys.exit(code)
"""


def without_agents(folder, spare):
    """Return a folder for PATH that has this one's programs, but no real `claude`, `codex`, `gh` or `ssh`."""
    programs = list(folder.iterdir()) if folder.is_dir() else []
    others = [program for program in programs if program.stem.lower() not in ("claude", "codex", "gh", "ssh")]
    if others == programs:
        return folder
    for program in others:
        (spare / program.name).symlink_to(program)
    return spare


class StandIn:
    def __init__(self, folder, name):
        self.name = name
        self.path = executable(folder / name, f"#!{sys.executable} -IS\n{_PROGRAM}")
        self.answers({"trees": [{"kind": "pear"}]})
        subscription = {"authMethod": "claude.ai", "apiProvider": "firstParty"}
        self.reports_login(json.dumps(subscription) if name == "claude" else "Logged in using ChatGPT")

    def reports_login(self, status):
        self.path.with_suffix(".login").write_text(status)

    def prints(self, *rows, errors="", code=0):
        self.path.with_suffix(".json").write_text(
            json.dumps(["\n".join(map(json.dumps, rows)), errors, code])
        )

    def answers(self, reply):
        if self.name == "claude":
            usage = {"input_tokens": 100, "cache_read_input_tokens": 200, "output_tokens": 20}
            self.prints(
                {"is_error": False, "structured_output": reply, "usage": usage, "total_cost_usd": 0.5}
            )
        else:
            self.prints(
                {"type": "error", "message": "Reconnecting"},
                {"type": "item.completed", "item": {"type": "agent_message", "text": json.dumps(reply)}},
                {"type": "turn.completed", "usage": {"input_tokens": 300, "output_tokens": 20}},
            )

    def fails(self, words):
        failed = {"type": "turn.failed", "error": {"message": words}}
        self.prints({"is_error": True, "result": words} if self.name == "claude" else failed, code=1)

    def was_started(self):
        return self.path.with_suffix(".started").exists()

    def calls(self):
        log = self.path.with_suffix(".log")
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
