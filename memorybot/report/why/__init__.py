"""Explains why a line was written, by its commit, the exchange behind it, or its proposal."""
