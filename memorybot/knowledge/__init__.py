"""The repository's instruction files and docs: find them, parse them, search them, edit them."""
