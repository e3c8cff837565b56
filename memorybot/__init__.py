"""memorybot's public surface is its command line; every Python module here is internal."""

__version__ = "0.1.0"
