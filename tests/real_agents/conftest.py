import shutil
import socket
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parents[2] / ".venv/agents/node_modules/.bin"
NODE = Path(shutil.which("node") or "/usr/bin/node").parent


@pytest.fixture(autouse=True)
def programs(home, monkeypatch):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("These run only without a network: use `make test-agents`.", returncode=2)
    monkeypatch.setenv("PATH", f"{PROGRAMS}:{NODE}", prepend=":")
