from dataclasses import replace

import pytest

from iris_batch.filters import NO_FILTERS
from tests.support.reads import repository

LISTED = [
    repository("API"),
    replace(repository("api-old"), archived=True),
    replace(repository("web"), fork=True),
    replace(repository("hr"), private=True),
]


@pytest.mark.parametrize(
    ("changes", "kept"),
    [
        ({}, ["API", "api-old", "web", "hr"]),
        ({"archived": False}, ["API", "web", "hr"]),
        ({"forks": False}, ["API", "api-old", "hr"]),
        ({"private": False}, ["API", "api-old", "web"]),
        ({"include": ("api*", "nothing")}, ["API", "api-old"]),
        ({"include": ("api*",), "exclude": ("*-OLD",)}, ["API"]),
    ],
)
def test_each_filter_leaves_out_its_own(changes, kept):
    assert [listed.name for listed in filter(replace(NO_FILTERS, **changes).keeps, LISTED)] == kept


@pytest.mark.parametrize(
    ("glob", "warns"), [("r1,r2", True), ("r1 r2", True), ("'r*'", True), ("r[1,2]*.x-_?", False)]
)
def test_a_glob_that_can_match_no_name_gets_a_warning(glob, warns):
    text = " ".join(replace(NO_FILTERS, exclude=(glob,)).warnings())
    assert (glob in text and "repeat the flag" in text) == warns
