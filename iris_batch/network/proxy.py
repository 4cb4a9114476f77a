"""Which proxy both clients take."""

import functools

import requests

from iris_batch import urls


@functools.cache
def proxy_for(origin: str) -> str:
    """The proxy that the environment names for a server, or nothing."""
    proxy = requests.utils.select_proxy(origin, requests.utils.get_environ_proxies(origin)) or ""
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    # Over plain http a proxy would read the token, so that must not leave the machine.
    return proxy if origin.startswith("https:") or urls.is_loopback(proxy) else ""
