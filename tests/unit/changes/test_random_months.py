"""Over a random month, a change stays listed until it is acknowledged, and never after that."""

import random

import pytest

from tests.support.snapshots import failure, on_day, repository_record

LAST_DAY = 30


def facts(record):
    return record["repository"], record["digest"]


def live_a_day(rng, truth, day, *, can_return=True, must_stay=()):
    """Changes the organization. With `can_return`, a push may bring an earlier digest back."""
    for github_id, record in list(truth.items()):
        event = rng.random()
        if event < 0.2:
            commit = rng.randrange(3) if can_return else day + 1
            truth[github_id] = {**record, "digest": f"v1:{commit:064x}"}
        elif event < 0.25:
            truth[github_id] = {**record, "repository": f"renamed-{day}-{github_id}"}
        elif event < 0.3 and len(truth) > 1 and github_id not in must_stay:
            del truth[github_id]
    if rng.random() < 0.6:
        truth[f"R_born-{day}"] = repository_record(f"born-{day}")


def random_snapshot(rng, truth, day):
    """Returns the snapshot of a good night, of a bad one, or of one with filters."""
    kind = rng.choice(["good"] * 3 + ["failed", "filtered", "0.1.0", "cut", "short", "empty"])
    if kind == "good" or day == LAST_DAY:
        return on_day(day, *truth.values())
    missed = [key for key in truth if kind == "empty" or rng.random() < 0.4]
    read = [record for key, record in truth.items() if key not in missed]
    if kind == "cut":
        return read
    failed = [failure(truth[key]["repository"]) | {"github_id": key} for key in missed]
    endings = {
        "failed": {"failures": failed},
        "filtered": {"excluded": len(missed), "excluded_ids": missed},
        "0.1.0": {"excluded": len(missed)},
        "short": {"expected": len(truth)},
        "empty": {},
    }
    return on_day(day, *read, **endings[kind])


@pytest.mark.parametrize("seed", range(6))
def test_update_reports_each_change_once_on_the_first_night_that_sees_it(night, seed):
    rng, table = random.Random(seed), {}
    truth = {f"R_{name}": repository_record(name) for name in "abcdefghij"}
    for day in range(1, LAST_DAY + 1):
        live_a_day(rng, truth, day)
        records = random_snapshot(rng, truth, day)
        for line in night(records, "--max-removals=99").records:
            key, change = line["github_id"], line["change"]
            if change == "removed":
                assert key not in truth
                del table[key]
            elif change != "unknown":
                assert (change == "added") == (key not in table) and table.get(key) != facts(line)
                assert (change == "renamed") == (table.get(key, "--")[1] == line["digest"])
                table[key] = facts(line)
        assert all(table[r["github_id"]] == facts(r) for r in records if r["type"] == "repository")
    assert table == {key: facts(record) for key, record in truth.items()}


class Consumer:
    """Keeps a table of the repositories. Its work fails now and then, and it can be killed."""

    def __init__(self, rng, pending, ack):
        self.rng, self.pending, self.ack = rng, pending, ack
        self.table = {}
        self.interrupted = set()  # Their work was done, but a kill came before the ack.

    def work(self, records, budget, mishap_rate):
        read = {r["github_id"]: facts(r) for r in records if r["type"] == "repository"}
        for line in self.pending(records, "--format=todo").stdout.splitlines()[:budget]:
            change, github_id, _, _ = line.split("\t")
            if self.rng.random() < mishap_rate:  # The analysis fails.
                continue
            if self.rng.random() < mishap_rate / 3:  # A kill comes before the work.
                return
            self._handle(github_id, None if change == "removed" else read[github_id])
            self.interrupted.add(github_id)
            if self.rng.random() < mishap_rate / 3:  # A kill comes after the work.
                return
            assert self.ack(github_id).status == 0
            self.interrupted.remove(github_id)

    def _handle(self, github_id, row):
        if self.table.get(github_id) == row:
            assert github_id in self.interrupted, "it was listed again after its ack"
        if row is None:
            self.table.pop(github_id, None)
        else:
            self.table[github_id] = row


@pytest.mark.parametrize("seed", range(4))
def test_a_consumer_with_a_budget_failures_and_kills_ends_with_the_truth(pending, ack, seed):
    rng = random.Random(seed)
    consumer = Consumer(rng, pending, ack)
    truth = {f"R_{name}": repository_record(name) for name in "abcdefghij"}
    for day in range(1, LAST_DAY + 1):
        # A baseline cannot know of a return to the recorded state after work that was not
        # acknowledged, nor of a repository that is deleted before it was ever recorded.
        live_a_day(rng, truth, day, can_return=False, must_stay=consumer.interrupted)
        consumer.work(random_snapshot(rng, truth, day), budget=5, mishap_rate=0.25)
    last = on_day(LAST_DAY, *truth.values())
    for _ in range(10):
        consumer.work(last, budget=5, mishap_rate=0)
    assert consumer.table == {key: facts(record) for key, record in truth.items()}
    assert pending(last).records == []
