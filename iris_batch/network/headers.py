"""Reads the headers in which a server says how long to wait."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Returns the seconds that Retry-After asks for. The header holds seconds or a date."""
    text = headers.get("retry-after", "")
    date = _date(text)
    return _number(text) if date is None else seconds_until(date, headers)


def seconds_until_reset(headers: Mapping[str, str]) -> float | None:
    """Returns the seconds until GitHub's hourly rate limit starts anew, if it is used up."""
    reset = _number(headers.get("x-ratelimit-reset", ""))
    if reset is None or headers.get("x-ratelimit-remaining") != "0":
        return None
    return seconds_until(reset, headers)


def seconds_until(unix_time: float, headers: Mapping[str, str]) -> float:
    """Measures by the server's clock, since this machine's may be wrong."""
    now = _date(headers.get("date", "")) or time.time()
    return max(unix_time - now, 0)


def _number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", text.strip()) else None


def _date(text: str) -> float | None:
    try:
        parts = parsedate_tz(text)
        return mktime_tz(parts) if parts else None
    except (ValueError, OverflowError):
        return None
