"""Digests between clones: sealed, in one ref a clone, and only on terms that the developer agreed to."""
