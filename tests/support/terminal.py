"""Runs memorybot in its own process, at a pseudo-terminal."""

import os
import pty
import re
import select
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial


def at_terminal(project, *arguments, keys="", interrupt_at=None, code=0):
    """Type these keys, and return what the screen shows. A question too many meets the end of input.

    With `interrupt_at`, nothing is typed, and it gets Ctrl-C's signal once it has shown those words.
    """
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-m", "memorybot", "-C", project.root, *arguments]
    # A shell starts a background job with Ctrl-C ignored, and its children inherit that.
    obey_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = subprocess.Popen(
        command, stdin=terminal, stdout=terminal, stderr=terminal, preexec_fn=obey_ctrl_c
    )
    os.close(terminal)
    if not interrupt_at:
        os.write(keyboard, f"{keys}\x04".encode())
    shown = b""
    with os.fdopen(keyboard, "rb", buffering=0) as screen, suppress(OSError):  # Linux raises it at the end.
        while chunk := screen.read(4096):
            shown += chunk
            if interrupt_at and interrupt_at.encode() in shown:
                process.send_signal(signal.SIGINT)
                # Python misses a signal that comes just as it starts to read, and a person would press again.
                while not select.select([screen], [], [], 10)[0]:
                    process.send_signal(signal.SIGINT)
                interrupt_at = None
    text = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())
    assert process.wait() == code, text
    return text
