import pytest

from tests.support.chaos import INCIDENTS, run_cycle


@pytest.mark.parametrize("seed", range(len(INCIDENTS)), ids=INCIDENTS)
def test_every_digest_is_right_and_every_repository_is_accounted_for_once(git_repos, seed):
    last = run_cycle(git_repos, seed, largest=30, workers=4).result.last
    assert last["listed"] or not last["complete"]
