"""`memorybot doctor`: prints the result of each check of the set-up."""

from dataclasses import asdict
from pathlib import Path

import click

from memorybot.cli.options import folder_option, json_option
from memorybot.cli.terminal import print_json, say
from memorybot.git import Repository
from memorybot.setup.doctor import run_checks

_MARGIN = " " * 23
_STYLES = {"ok": "green", "off": "dim", "warning": "yellow", "failed": "bold red"}


@click.command("doctor")
@json_option
@folder_option
def command(as_json: bool, folder: Path) -> None:
    """It fires each hook, without running your own part of it, and waits for the worker.
    If a model is set or remembered, it is asked one short question. Exits 1 if a check fails."""
    checks = []
    for check in run_checks(Repository(folder)):
        checks.append(check)
        if not as_json:
            detail = check.detail.replace("\n", f"\n{_MARGIN}")
            say((f"{check.status:<9}", _STYLES[check.status]), f"{check.name:<14}", detail)
            if check.remedy:
                say(_MARGIN, (check.remedy, "dim" if check.status == "off" else "cyan"))
    if as_json:
        print_json({"checks": [asdict(check) for check in checks]})
    if any(check.status == "failed" for check in checks):
        raise click.exceptions.Exit(1)
