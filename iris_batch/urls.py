"""Checks URLs, and derives a server's API and remotes from its URL."""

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
    """Returns the URL in its normal form, or raises ValueError with what was expected."""
    if re.fullmatch(r"[\w.-]+(:[0-9]+)?/?", text, re.ASCII):
        raise ValueError(f"a whole URL, such as {server_url(f'https://{text}')}")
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


def is_on_server(url: str, server: str) -> bool:
    try:
        return is_web(url) and origin(url) == origin(server)
    except ValueError:
        return False


def host(url: str) -> str:
    """Returns the host, with its port if that is not the default."""
    return origin(url).partition("://")[2]


def is_cloud(url: str) -> bool:
    """Returns whether GitHub runs the server. Any other is an Enterprise Server."""
    return host(url) == "github.com" or host(url).endswith(".ghe.com")


def server_url(text: str) -> str:
    """Returns the server's URL, also when given that of its API or of one of its pages."""
    url = web_url(text)
    if cloud := re.fullmatch(r"(?:www\.|api\.)?(github\.com|[^.]+\.ghe\.com)", host(url)):
        return f"https://{cloud[1]}"
    return re.sub(r"(?<!/)/api(/graphql|/v3(/.*)?)?$", "", url)


def api_url(text: str) -> str:
    """Returns the GraphQL API's URL, also when given that of the REST API."""
    url = web_url(text)
    is_rest = url.lower() == rest_url(server_url(url)).lower()
    return graphql_url(server_url(url)) if is_rest else url


def graphql_url(github_url: str) -> str:
    return f"{rest_url(github_url).removesuffix('/v3')}/graphql"


def rest_url(github_url: str) -> str:
    return f"https://api.{host(github_url)}" if is_cloud(github_url) else f"{github_url}/api/v3"


def remote_url(github_url: str, owner: str, name: str) -> str:
    return f"{github_url}/{owner}/{quote(name, safe='', errors='replace')}.git"


def with_name(url: str, name: str) -> str:
    """Returns the URL that a remote has after a rename."""
    github_url, _, owner = url.rpartition("/")[0].rpartition("/")
    return remote_url(github_url, owner, name)
