"""memorybot's own process, at a terminal."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress


def at_terminal(project, *arguments, keys=""):
    """What the screen shows once these keys have been typed. A question too many meets the end of input."""
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-m", "memorybot", "-C", project.root, *arguments]
    process = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal)
    os.close(terminal)
    os.write(keyboard, f"{keys}\x04".encode())
    shown = b""
    with os.fdopen(keyboard, "rb", buffering=0) as screen, suppress(OSError):  # Linux's word for its end.
        while chunk := screen.read(4096):
            shown += chunk
    text = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())
    assert process.wait() == 0, text
    return text
