"""`memorybot worker`, which only the hooks run."""

from pathlib import Path

import click

from memorybot.errors import MemorybotError
from memorybot.setup.worker import run_worker


@click.command("worker")
@click.argument("origin", type=click.Path(path_type=Path))
def command(origin: Path) -> None:
    """Hooks start it in the store's folder, and name the folder that they ran in."""
    state = Path.cwd()
    if state.name != "memorybot" or not (state.parent / "HEAD").is_file():
        raise MemorybotError("Only the hooks start the worker.", "Run `memorybot collect` instead.")
    run_worker(state, origin)
