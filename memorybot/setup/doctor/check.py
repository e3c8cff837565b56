"""One line of `doctor`'s report."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal


@dataclass(frozen=True)
class Check:
    """A part is "off" when it is optional and not set up."""

    name: str
    status: Literal["ok", "off", "warning", "failed"]
    detail: str
    remedy: str = ""


def when(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"
