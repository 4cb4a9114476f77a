"""Decides which proxy both git and requests use.

Given the variable as it is, they would choose different ports, and their errors about a malformed
URL would quote a part of its password.
"""

import functools
import re
from urllib.parse import quote, unquote_to_bytes

import requests

from iris_batch import urls
from iris_batch.errors import UsageError

_PORTS = {
    "http": 80,
    "https": 443,
    "socks4": 1080,
    "socks4a": 1080,
    "socks5": 1080,
    "socks5h": 1080,
}
_PROXY = re.compile(
    r"(?P<scheme>\w+)://((?P<user>[^/?#:]*)(:(?P<password>[^/?#]*))?@)?"
    r"(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\])(:(?P<port>[0-9]{1,5}))?(/[^@]*)?"
)


@functools.cache
def proxy_for(origin: str) -> str:
    """Returns the environment's proxy for a server, in a form that both clients read alike."""
    proxy = requests.utils.select_proxy(origin, requests.utils.get_environ_proxies(origin)) or ""
    proxy = proxy.strip()
    if not proxy:
        return ""
    if "://" not in proxy:
        proxy = f"http://{proxy}"
    # Over plain http a proxy would read the token, so that must not leave the machine.
    if not origin.startswith("https:") and not urls.is_loopback(proxy):
        return ""
    parts = _PROXY.fullmatch(proxy)
    if not parts or parts["scheme"].lower() not in _PORTS or int(parts["port"] or 0) > 65535:
        raise UsageError(  # No part of it is shown, since any may belong to a password.
            "the proxy in https_proxy or all_proxy is not a URL such as http://HOST:PORT. "
            "In a password, write # as %23, / as %2F and ? as %3F."
        )
    scheme = parts["scheme"].lower()
    login = f"{_encoded(parts['user'])}:{_encoded(parts['password'])}@" if parts["user"] else ""
    return f"{scheme}://{login}{parts['host']}:{parts['port'] or _PORTS[scheme]}"


def _encoded(text: str | None) -> str:
    return quote(unquote_to_bytes((text or "").encode(errors="surrogateescape")), safe="")
