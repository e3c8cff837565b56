"""Failures that a user can act on. The command line prints them without a traceback."""

from memorybot import __version__


class MemorybotError(Exception):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause = cause
        self.remedy = remedy


def as_failure(error: Exception) -> MemorybotError:
    if isinstance(error, MemorybotError):
        return error
    if isinstance(error, OSError):
        return MemorybotError(f"{error}.", "Check the path, its permissions and the free disk space.")
    return MemorybotError(
        f"memorybot {__version__} met a fault of its own ({type(error).__name__}). Nothing stored is lost.",
        "Run this again with MEMORYBOT_DEBUG=1, and report the traceback.",
    )
