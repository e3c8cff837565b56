import shlex
from pathlib import Path

import click

from memorybot.cli.options import folder_option
from memorybot.cli.terminal import say, warn
from memorybot.config import SETTINGS_FILE
from memorybot.git import Repository
from memorybot.pipeline.init import init
from memorybot.store.keyring import VARIABLE


@click.command("init")
@click.option("--rotate-key", is_flag=True, help="Make a new key pair. Each developer must then agree again.")
@folder_option
def command(rotate_key: bool, folder: Path) -> None:
    """One person runs it for the team. It keeps a key that is there, and the other settings."""
    done = init(Repository(folder), rotate_key)
    if done.lost_earlier_key:
        warn(["The earlier private key is not here, so digests stay unreadable until they are shared again."])
    if done.is_new_key:
        say(("Wrote ", "green"), f"the team's public key to {SETTINGS_FILE}.")
        say(("Saved ", "green"), f"the private key in {done.key_file}, for you alone. Keep a copy.")
    else:
        say(f"{SETTINGS_FILE} has the team's key already. --rotate-key replaces it.")
    if done.secret_is_stored:
        say(("Stored ", "green"), f"it as the Actions secret {VARIABLE}.")
    steps = []
    if done.key_file and not done.secret_is_stored:
        steps.append(
            f"For runs in GitHub Actions, the secret {VARIABLE} must hold this key. {done.secret_note} Paste the file"
            " under Settings > Secrets and variables > Actions, or run:\n"
            f"     gh secret set {VARIABLE} < {shlex.quote(str(done.key_file))}"
        )
    if done.is_new_key:
        steps.append(f"Commit {SETTINGS_FILE}, and push it.")
        steps.append(f"Whoever else runs `memorybot run` for the team needs the private key as {VARIABLE}.")
    again = " again; until then their sharing is paused" if done.is_rotation else ""
    steps.append(f"Each developer who wants to share runs `memorybot install --share`{again}.")
    say(("\nLeft to do", "bold"))
    for number, step in enumerate(steps, 1):
        say(f"  {number}. {step}")
