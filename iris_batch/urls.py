"""Which URLs are acceptable, and which are the same server."""

import ipaddress
import re
from urllib.parse import quote, urlsplit

_WEB_URL = re.compile(r"(?i)https?://([\w.-]+|\[[0-9a-f:.]+\])(:[0-9]+)?(/[!-~]*)?", re.ASCII)


def is_web(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def web_url(text: str) -> str:
    """Raises ValueError with what was expected."""
    if not _WEB_URL.fullmatch(text) or "?" in text or "#" in text:
        raise ValueError("an https:// URL with no user name, password or query")
    try:
        plain = origin(text).startswith("http:")
    except ValueError:
        raise ValueError("a URL with a valid host and port") from None
    if plain and not is_loopback(text):
        raise ValueError("an https:// URL (plain http:// is for loopback only)")
    return urlsplit(text).geturl().rstrip("/")


def origin(url: str) -> str:
    parts = urlsplit(url)
    default_port = {"http": 80, "https": 443}[parts.scheme]
    netloc = parts.netloc.lower()
    if parts.port == default_port:
        netloc = netloc.rpartition(":")[0]
    return f"{parts.scheme}://{netloc}"


def graphql_url(github_url: str) -> str:
    parts = urlsplit(origin(github_url))
    if parts.netloc == "github.com" or parts.netloc.endswith(".ghe.com"):
        return f"{parts.scheme}://api.{parts.netloc}/graphql"
    return f"{github_url}/api/graphql"


def remote_url(github_url: str, owner: str, name: str) -> str:
    return f"{github_url}/{owner}/{quote(name, safe='', errors='replace')}.git"
