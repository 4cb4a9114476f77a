"""Converts between times and text, for records and for people."""

from datetime import UTC, datetime


def parse_time(text: object) -> datetime | None:
    """Returns the time in UTC, or None for anything else that a stored file may hold."""
    try:
        time = datetime.fromisoformat(str(text))
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def record_time(time: datetime | None) -> str | None:
    """Formats a time as records state it."""
    if time is None:
        return None
    return time.isoformat(timespec="seconds").replace("+00:00", "Z")


def exact_time(time: datetime) -> str:
    """Formats a time with microseconds, so that two events in one second keep their order."""
    return f"{time:%Y-%m-%dT%H:%M:%S.%fZ}"


def readable_time(time: datetime | None) -> str:
    """Formats a time for people. The caller says that it is in UTC."""
    return f"{time:%Y-%m-%d %H:%M}" if time else "-"


def short_duration(seconds: float) -> str:
    """Returns text such as "40 s", "12 min" or "30 h". From 48 hours on, it counts days."""
    if seconds < 59.5:
        return f"{max(round(seconds), 1)} s"
    if seconds < 90 * 60:
        return f"{round(seconds / 60)} min"
    hours = seconds / 3600
    if hours >= 48:
        return f"{round(hours / 24)} days"
    return f"{round(hours, 1):g} h" if hours < 10 else f"{round(hours)} h"


def exact_duration(seconds: float) -> str:
    """Repeats a limit that the user gave, such as "60 h" or "8 days", without rounding it."""
    seconds = round(seconds, 6)  # 1.1 hours is slightly over 3960 seconds in floating point.
    if seconds > 86400 and seconds % 86400 == 0:
        return f"{seconds / 86400:.0f} days"
    for unit, length in (("h", 3600), ("min", 60)):
        if seconds >= length and seconds % length == 0:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.15g} s"
