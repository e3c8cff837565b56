"""The command line. Each command has a file of its name, which `main.py` loads on demand."""

"""The command line: a thin file a command, and the one error boundary."""
