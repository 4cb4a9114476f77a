"""The route to a server. It is decided here once, so that requests and git cannot disagree."""

import functools
import os
import ssl
from typing import Any

import requests
import requests.adapters

from iris_batch import __version__, urls
from iris_batch.errors import UsageError


@functools.cache
def proxy_for(origin: str) -> str:
    """The proxy that the environment names for a server, or nothing."""
    proxy = requests.utils.select_proxy(origin, requests.utils.get_environ_proxies(origin)) or ""
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    # Over plain http a proxy would read the token, so that must not leave the machine.
    return proxy if origin.startswith("https:") or urls.is_loopback(proxy) else ""


@functools.cache
def tls_context(ca_bundle: str | None) -> ssl.SSLContext:
    """Cached because a full bundle is slow to parse; forked workers inherit the result."""
    location = ca_bundle or requests.utils.DEFAULT_CA_BUNDLE_PATH
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(
            *((None, location) if os.path.isdir(location) else [location])
        )
    except OSError:
        raise UsageError(
            f"the CA bundle {location} holds no readable certificate. Name a PEM file."
        ) from None
    return context


class _Adapter(requests.adapters.HTTPAdapter):
    """Verifies with one shared context, where requests would load the bundle per connection."""

    def __init__(self, ca_bundle: str | None) -> None:
        super().__init__()
        self._ca_bundle = ca_bundle

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        host, _ = super().build_connection_pool_key_attributes(*args, **kwargs)
        return host, {"cert_reqs": "CERT_REQUIRED", "ssl_context": tls_context(self._ca_bundle)}

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """The context already says what to trust."""


class Session(requests.Session):
    """Ignores netrc, follows no redirect, and leaves each body to `read_body`."""

    def __init__(self, ca_bundle: str | None) -> None:
        super().__init__()
        self.trust_env = False
        self.stream = True
        self.headers["User-Agent"] = f"iris-batch/{__version__}"
        self.mount("https://", _Adapter(ca_bundle))

    def get_redirect_target(self, resp: requests.Response) -> None:
        return None

    def call(self, method: str, url: str, **options: Any) -> requests.Response:
        proxy = proxy_for(urls.origin(url))
        return self.request(method, url, proxies={"all": proxy} if proxy else {}, **options)


@functools.cache
def worker_session(ca_bundle: str | None) -> Session:
    """One kept-alive session for each worker. Not for the parent: forks would share it."""
    return Session(ca_bundle)


def read_body(response: requests.Response, limit: int) -> bytes:
    """The whole body, or a little over `limit` bytes of it."""
    body = bytearray()
    for piece in response.iter_content(65536):
        body += piece
        if len(body) > limit:
            break
    return bytes(body)
