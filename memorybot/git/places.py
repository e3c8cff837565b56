"""Tells which repository a folder or an address belongs to, without running git."""

import os
import re
from pathlib import Path


def common_dir_at(folder: Path) -> Path | None:
    """Return the common git dir of the repository around a folder. It is read from disk, to be quick."""
    for candidate in (folder, *folder.parents):
        marker = candidate / ".git"
        try:
            if (marker / "HEAD").is_file():
                return marker.resolve()
            if marker.is_file():
                own = candidate / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
                pointer = own / "commondir"
                common = os.fsdecode(pointer.read_bytes()).strip() if pointer.is_file() else "."
                return (own / common).resolve()
        except (OSError, ValueError):
            return None
    return None


def remote_address(url: str) -> str:
    """Return `host/owner/name` for any spelling of a network remote, and nothing for another URL."""
    match = re.fullmatch(
        r"\w[\w+]*://(?:[^/]*@)?([^/:@]+)(?::\d+)?/(.+)|(?:[^/@]*@)?([^/:@]{2,}):(?!//)(.+)", url
    )
    if not match:
        return ""
    host, path = (part for part in match.groups() if part)
    return f"{host.lower()}/{re.split('[?#]', path)[0].strip('/').removesuffix('.git')}"
