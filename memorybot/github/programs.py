"""Asks this machine's own programs what they know of GitHub."""

import subprocess
from collections.abc import Mapping

from memorybot.text import decoded

_SECONDS = 10


def output_of(*command: str, env: Mapping[str, str] | None = None) -> str:
    """Return what a program prints, or nothing if it is missing, fails or hangs. Its errors are never shown."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=env, timeout=_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return decoded(done.stdout, "replace").strip()
