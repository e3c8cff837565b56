"""From transcript files to redacted sessions and digests in the store."""
