"""One line of `doctor`'s report."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal


@dataclass(frozen=True)
class Check:
    """The state of one part, which is "off" when it is optional and not set up."""

    name: str
    status: Literal["ok", "off", "warning", "failed"]
    detail: str
    remedy: str = ""


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"
