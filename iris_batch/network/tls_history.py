"""Remembers with which servers TLS has worked in this process.

A port that answers in plain text is a wrong URL at first. Once TLS has worked there it is an
outage, as when a load balancer restarts.
"""

from dataclasses import replace

from iris_batch import urls
from iris_batch.model import Failure
from iris_batch.reasons import NO_TLS

_origins: set[str] = set()


def record_reply(url: str) -> None:
    if url.lower().startswith("https://"):
        _origins.add(urls.origin(url))


def has_tls_worked(url: str) -> bool:
    return urls.is_web(url) and urls.origin(url) in _origins


def reconsidered(failure: Failure, url: str) -> Failure:
    """Returns git's failure as one to retry, if it is plain text from a server that spoke TLS."""
    if failure.cause == NO_TLS and has_tls_worked(url):
        detail = failure.detail.replace(NO_TLS.remedy, "the server has stopped speaking TLS")
        return replace(failure, detail=detail, is_final=False, cause=None)
    return failure
