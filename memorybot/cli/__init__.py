"""The command line: a thin file a command, and the one error boundary."""
