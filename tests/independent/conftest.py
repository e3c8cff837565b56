"""emulate, a stand-in for GitHub that other people wrote. `make test-emulate` runs these with no network."""

import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
from github import Auth, Github

PROGRAM = Path(__file__).parents[2] / ".venv/emulate/node_modules/emulate/dist/index.js"
NODE = shutil.which("node")
OWNER, NAME, TOKEN = "maintainer", "orchard", "the-right-token"
SEED = {
    "tokens": {TOKEN: {"login": OWNER, "scopes": ["repo", "user"]}},
    "github": {
        "users": [{"login": OWNER}],
        "repos": [{"owner": OWNER, "name": NAME, "private": True, "auto_init": True}],
    },
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until_listening(server, port, log):
    deadline = time.monotonic() + 60
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        assert server.poll() is None and time.monotonic() < deadline, log.read_text()
        time.sleep(0.05)


@pytest.fixture
def emulate_url(tmp_path):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("emulate listens on every interface: run this through `make test-emulate`")
    seed, log, port = tmp_path / "seed.json", tmp_path / "emulate.log", free_port()
    seed.write_text(json.dumps(SEED))
    url = f"http://127.0.0.1:{port}"
    options = ["--service", "github", "--port", str(port), "--base-url", url, "--seed", seed]
    with (
        log.open("w") as output,
        subprocess.Popen([NODE, PROGRAM, "start", *options], stdout=output, stderr=output) as server,
    ):
        try:
            wait_until_listening(server, port, log)
            yield url
        finally:
            server.kill()


@pytest.fixture
def emulated(emulate_url, origin, monkeypatch):
    """The repository, as PyGithub gives it. emulate serves no git, so pushes go to `origin`."""
    monkeypatch.setenv("GITHUB_API_URL", emulate_url)
    monkeypatch.setenv("GITHUB_REPOSITORY", f"{OWNER}/{NAME}")
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    pace = {"seconds_between_requests": None, "seconds_between_writes": None}
    with Github(auth=Auth.Token(TOKEN), base_url=emulate_url, retry=None, **pace) as client:
        yield client.get_repo(f"{OWNER}/{NAME}")
