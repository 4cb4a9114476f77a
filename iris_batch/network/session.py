"""Makes HTTP requests, with a limit on the size of each reply."""

from typing import Any

import requests
import requests.adapters

from iris_batch import __version__, urls
from iris_batch.model import Reply
from iris_batch.network.certificates import Certificates, tls_context
from iris_batch.network.proxy import proxy_for
from iris_batch.secrets import basic


class _Adapter(requests.adapters.HTTPAdapter):
    """Verifies with one shared context, where requests would load the bundle per connection."""

    def __init__(self, certificates: Certificates) -> None:
        super().__init__()
        self._certificates = certificates

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        host, _ = super().build_connection_pool_key_attributes(*args, **kwargs)
        return host, {"cert_reqs": "CERT_REQUIRED", "ssl_context": tls_context(self._certificates)}

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        if proxy.startswith("https:"):
            options["proxy_ssl_context"] = tls_context(self._certificates)
        return super().proxy_manager_for(proxy, **options)

    def proxy_headers(self, proxy: str) -> dict[str, str]:
        """Sends the login's own bytes, as git does, where requests would require Latin-1."""
        login = proxy.partition("://")[2].rpartition("@")[0]
        return {"Proxy-Authorization": f"Basic {basic(login)}"} if login else {}

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """Does nothing, since the context already says what to trust."""


class Session(requests.Session):
    """Ignores netrc and follows no redirect.

    Use it again only after an exchange that was understood from start to end. After any other, its
    connection may still deliver a reply, which the next request would take for its own.
    """

    def __init__(self, certificates: Certificates) -> None:
        super().__init__()
        self.trust_env = False
        self.stream = True
        self.headers["User-Agent"] = f"iris-batch/{__version__}"
        self.mount("https://", _Adapter(certificates))

    def get_redirect_target(self, resp: requests.Response) -> None:
        return None

    def fetch(self, method: str, url: str, limit: int, **options: Any) -> Reply:
        """Returns the reply with its full body, or with a little over `limit` bytes of it."""
        proxy = proxy_for(urls.origin(url))
        proxies = {"all": proxy} if proxy else {}
        body = bytearray()
        with self.request(method, url, proxies=proxies, **options) as response:
            if response.status_code < 200:  # http.client mistakes a 1xx for the final reply.
                raise requests.ConnectionError(f"an interim reply, HTTP {response.status_code}")
            for piece in response.iter_content(65536):
                body += piece
                if len(body) > limit:
                    break
        return Reply(response.status_code, response.headers, bytes(body))
