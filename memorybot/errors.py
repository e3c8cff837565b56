"""Failures that a user can act on. The command line prints them without a traceback."""


class MemorybotError(Exception):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause = cause
        self.remedy = remedy
