"""Failures that a user can act on. The command line prints them without a traceback."""

import errno

from memorybot import __version__

DISK_FULL = "Free some disk space, and run this again. Nothing stored is lost."
NOT_WRITABLE = "Make that place writable for this user, and run this again. Nothing stored is lost."
DISK_REMEDIES = {
    errno.ENOSPC: DISK_FULL,
    errno.EDQUOT: DISK_FULL,
    errno.EFBIG: DISK_FULL,
    errno.EROFS: NOT_WRITABLE,
}


class MemorybotError(Exception):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause = cause
        self.remedy = remedy


def as_failure(error: Exception) -> MemorybotError:
    """Return any exception as a cause and a remedy."""
    if isinstance(error, MemorybotError):
        return error
    if isinstance(error, OSError):
        remedy = DISK_REMEDIES.get(
            error.errno or 0, "Check the path, its permissions and the free disk space."
        )
        return MemorybotError(f"{str(error).removeprefix(f'[Errno {error.errno}] ')}.", remedy)
    return MemorybotError(
        f"memorybot {__version__} met a fault of its own ({type(error).__name__}). Nothing stored is lost.",
        "Run this again with MEMORYBOT_DEBUG=1, and report the traceback.",
    )
