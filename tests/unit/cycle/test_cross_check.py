import pytest

from iris_batch.cycle.cross_check import CrossCheck
from iris_batch.cycle.jobs import Task
from tests.support.reads import read, repository


@pytest.fixture
def notices():
    return []


@pytest.fixture
def check(notices):
    return CrossCheck("http", notices.append)


def again(name, reader):
    return Task(repository(name), reader)


def test_gits_digests_pass_at_once():
    assert CrossCheck("git", print).review(read("a", "git")) == [read("a", "git")]


def test_http_digests_are_held_until_git_agrees_on_three(check):
    for name in "abc":
        assert check.review(read(name, "http")) == [again(name, "git")]
    assert check.review(read("held", "http")) == []
    for name in "ab":
        assert check.review(read(name, "git")) == [read(name, "git")]
    assert check.review(read("c", "git")) == [read("c", "git"), read("held", "http")]
    assert check.review(read("later", "http")) == [read("later", "http")]


def test_empty_lists_prove_nothing(check):
    for name in "abc":
        assert check.review(read(name, "http", branches=0)) == [again(name, "git")]
        check.review(read(name, "git", branches=0))
    assert check.review(read("d", "http")) == [again("d", "git")]


def test_a_push_between_two_reads_is_no_mismatch(check):
    pushed = read("a", "git", digest="v1:pushed")
    check.review(read("a", "http"))
    assert check.review(pushed) == [again("a", "http")]
    assert check.review(read("a", "http", digest="v1:pushed")) == [pushed]
    assert check.reader == "http"


def test_a_lasting_mismatch_gives_gits_digest_and_has_what_was_held_read_again(check, notices):
    for name in ("a", "b", "c", "held"):
        check.review(read(name, "http", digest="v1:wrong"))
    check.review(read("a", "git"))
    check.review(read("a", "http", digest="v1:wrong"))
    rest = check.review(read("a", "git"))
    assert notices[0].is_warning and "disagree on a" in notices[0].text
    assert (rest, check.reader) == ([read("a", "git"), again("held", "git")], "git")


def test_a_sample_that_fails_makes_room_for_another(check):
    for name in "abcd":
        check.review(read(name, "http"))
    assert check.read_failed(repository("a")) == [again("d", "git")]


@pytest.mark.parametrize(("has_worked", "misses"), [(False, 3), (True, 32)])
def test_git_takes_over_when_it_had_to_step_in_again_and_again(check, has_worked, misses):
    if has_worked:
        check.review(read("first", "http"))
    for number in range(misses):
        assert check.reader == "http"
        check.review(read(str(number), "git", why_not_http="HTTP 400"))
    assert check.reader == "git" and "HTTP 400" in check.reader_fallback
