"""Turns digests, pull requests and notes into evidence, the one thing that distilling reads."""
