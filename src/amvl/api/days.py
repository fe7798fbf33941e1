"""A memory's time as its reader would give it."""

from datetime import datetime, tzinfo

from amvl._util import times
from amvl.records import Memory


def said_at(memory: Memory, timezone: tzinfo | None = None) -> datetime:
    """In the reader's zone if that is known, and otherwise in the memory's own offset."""
    zone = timezone or times.zone_of(memory.utc_offset)
    return times.local(times.to_micros(memory.at), zone)


def day_of(memory: Memory, timezone: tzinfo | None = None) -> str:
    return said_at(memory, timezone).date().isoformat()
