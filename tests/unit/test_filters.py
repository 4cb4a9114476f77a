from dataclasses import replace

import pytest

from iris_batch.filters import NO_FILTERS
from tests.support.reads import repository

LISTED = [
    repository("API"),
    replace(repository("api-old"), archived=True),
    replace(repository("web"), fork=True),
]


@pytest.mark.parametrize(
    ("changes", "kept"),
    [
        ({}, ["API", "api-old", "web"]),
        ({"archived": False}, ["API", "web"]),
        ({"forks": False}, ["API", "api-old"]),
        ({"include": ("api*", "nothing")}, ["API", "api-old"]),
        ({"include": ("api*",), "exclude": ("*-OLD",)}, ["API"]),
    ],
)
def test_each_filter_leaves_out_its_own(changes, kept):
    assert [listed.name for listed in filter(replace(NO_FILTERS, **changes).keeps, LISTED)] == kept
