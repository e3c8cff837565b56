"""Reads agents' transcripts into the store, redacted, and links them to commits."""
