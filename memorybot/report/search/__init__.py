"""Searches the stored exchanges by keywords and, with the embedding model, by meaning."""
