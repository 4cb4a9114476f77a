"""Times, as records state them and as people read them."""

from datetime import UTC, datetime


def stamp(time: datetime | None) -> str | None:
    return time.isoformat(timespec="seconds").replace("+00:00", "Z") if time else None


def parse_time(text: object) -> datetime | None:
    """In UTC. A stored file may hold anything here, which then counts as no time."""
    try:
        time = datetime.fromisoformat(str(text))
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def spoken(time: datetime, seen_from: datetime | None) -> str:
    year = f" {time.year}" if seen_from and abs(seen_from - time).days > 300 else ""
    return f"{time.day} {time:%b}{year} {time:%H:%M} UTC"


def minute(text: object) -> str:
    time = parse_time(text)
    return f"{time:%Y-%m-%d %H:%M}" if time else "-"
