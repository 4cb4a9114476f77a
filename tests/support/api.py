"""Calls GitHub's API in the test's own process, with the real waits on a clock that skips them."""

from iris_batch.clock import Clock
from iris_batch.github.listing import Listing
from iris_batch.network.access import Access
from iris_batch.network.certificates import Certificates
from iris_batch.settings.load import load_settings
from iris_batch.waits import Waits
from tests.support.standin.github import TOKEN


class SkippingClock(Clock):
    """Moves only by sleeping, which takes no real time."""

    def __init__(self):
        super().__init__()
        self.sleeps = []

    def now(self):
        return sum(self.sleeps)

    def sleep(self, seconds):
        self.sleeps.append(seconds)


def access_to(url, token=TOKEN):
    return Access(github_url=url, token=token, certificates=Certificates())


def new_listing(github, *, organization="acme", token=TOKEN, token_age=0, waits=None, **flags):
    return Listing(
        organization=organization,
        settings=load_settings({"github_url": github.url, **flags}, {}),
        access=access_to(github.url, token),
        clock=SkippingClock(),
        waits=waits or Waits(),
        login_time=-token_age,
    )
