"""Calls a function that cannot be interrupted, in a thread that the caller can leave behind."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


def start_call(function: Callable[[], Result], future: Future[Result]) -> None:
    """The function's result or its error arrives in the future."""

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
