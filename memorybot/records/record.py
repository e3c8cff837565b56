"""The base of every record."""

from typing import Self

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Most commands use few of the records, and building them all slows each start.
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: object) -> Self:
        """Return a copy with these fields changed."""
        return self.model_copy(update=changes)
