"""What `install` found or did for one hook."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Site:
    """`file` is where the hook is registered, if it could be. `advice` and `lines` are left to the person."""

    name: str
    file: Path | None
    advice: str = ""
    lines: str = ""
