"""A command loads no slow library that it does not use."""

import subprocess
import sys
from pathlib import Path

import pytest

SLOW = {
    *("charset_normalizer", "flask", "git", "github", "jinja2", "kingfisher_sdk", "litellm", "markdown_it"),
    *("nacl", "numpy", "onnxruntime", "pydantic", "requests", "rich", "snowballstemmer", "stdnum"),
    *("tenacity", "tomlkit"),
}
STORE = {"git", "pydantic", "rich"}
RULES = {"markdown_it", "snowballstemmer"}


@pytest.mark.parametrize(
    ("command", "used"),
    [
        ("--help", set()),
        ("check", {"git", "pydantic", "markdown_it"}),
        ("collect", STORE),
        ("share --dry-run", STORE),
        ("search pears", STORE),
        ("worker ..", {"pydantic"}),
        ("stats", STORE | RULES),
        ("run", STORE | RULES),
    ],
)
def test_with_nothing_to_do(project, monkeypatch, command, used):
    project.state.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    arguments = [sys.executable, "-X", "importtime", "-m", "memorybot", "-C", project.root, *command.split()]
    log = subprocess.run(arguments, cwd=project.state, capture_output=True, text=True, check=True).stderr
    assert {line.rpartition("|")[2].strip() for line in log.splitlines()} & SLOW == used
