"""Loaded by pytest before anything else, so that the checks in these modules explain a failure."""

import pytest

pytest.register_assert_rewrite(
    "tests.support.harness",
    "tests.support.alert_model",
    "tests.support.chaos",
    "tests.support.cron_nights",
    "tests.support.foreach_chaos",
    "tests.support.fourteen_nights",
    "tests.support.nightly",
)
