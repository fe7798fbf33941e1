"""Times are aware datetimes outside the engine and whole Unix microseconds inside it."""

from datetime import UTC, datetime, timedelta, timezone, tzinfo

SECOND = 1_000_000
MINUTE = 60 * SECOND
DAY = 86_400 * SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def to_datetime(micros: int) -> datetime:
    return _EPOCH + _MICROSECOND * micros


def zone_of(minutes: int | None) -> tzinfo:
    return timezone(timedelta(minutes=minutes)) if minutes else UTC


def local(micros: int, zone: tzinfo) -> datetime:
    """In UTC where the zone would take it past the years 1 to 9999."""
    moment = to_datetime(micros)
    return moment.astimezone(zone) if EARLIEST + DAY < micros < LATEST - DAY else moment


def spelled(moment: datetime) -> str:
    """Such as `2025-07-25T02:00:00Z`, with microseconds if there are any."""
    return moment.astimezone(UTC).isoformat().removesuffix("+00:00") + "Z"


EARLIEST = to_micros(datetime.min.replace(tzinfo=UTC))
LATEST = to_micros(datetime.max.replace(tzinfo=UTC))
