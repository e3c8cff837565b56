"""What cog writes into reference.md: each command from its --help, and the settings from their class."""

import ast
import inspect
import json
import re
from itertools import pairwise

import click

from memorybot.cli.main import main
from memorybot.config import Settings

_EVERYWHERE = ("-C", "--json")


def command(name: str) -> None:
    found = main.get_command(click.Context(main), name)
    assert found and found.help
    context = click.Context(found)
    options = [param for param in found.params if isinstance(param, click.Option)]
    usage = [name, *found.collect_usage_pieces(context)[1:]]
    usage += ["[--json]" for option in options if "--json" in option.opts]
    print(f"### `{name}`\n\n`memorybot {' '.join(usage)}`\n\n{' '.join(found.help.split())}")
    if own := [option for option in options if option.opts[0] not in _EVERYWHERE]:
        print("\n| Flag | Effect |\n|---|---|")
        for option in own:
            flag = re.sub(r"\|", r"\\|", option.get_help_record(context)[0])
            print(f"| `{flag}` | {option.help}{' May be repeated.' if option.multiple else ''} |")


def settings() -> None:
    body = ast.parse(inspect.getsource(Settings)).body[0].body
    meanings = {
        field.target.id: " ".join(below.value.value.split())
        for field, below in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }
    print("| Setting | Default | Meaning |\n|---|---|---|")
    for name, field in Settings.model_fields.items():
        default = "unset" if field.default is None else f"`{json.dumps(field.default)}`"
        print(f"| `{name}` | {default} | {meanings[name]} |")
