"""Judges each repository and the whole baseline, for `status`.

There is one rule: a repository is overdue if it has not been known to be up to date for longer
than the maximum age. Only one that is excluded or snoozed is exempt.
"""

import functools
import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from iris_batch.baseline import v1
from iris_batch.baseline.record import MISSING, Baseline, Known
from iris_batch.baseline.stored_times import last_run_time, last_whole_time
from iris_batch.filters import is_included
from iris_batch.times import parse_time

State = Literal["excluded", "running", "unknown", "failed", "pending", "up_to_date"]

_NOT_REACHED = (MISSING, "unfinished")


class RepositoryStatus(NamedTuple):
    github_id: str
    known: Known
    state: State
    since: datetime | None  # When it was last known to be up to date, or else first listed.
    age: float | None  # In seconds. None if that time is absent or in the future.
    is_overdue: bool
    was_included: bool  # The last run's --include, if it had any, has selected it.
    snoozed_until: datetime | None  # None unless it is snoozed now.


@dataclass(frozen=True)
class Status:
    counted: list[RepositoryStatus]
    excluded: list[RepositoryStatus]
    now: datetime
    max_age: float
    is_running: bool
    last_run_at: datetime | None
    last_whole_at: datetime | None
    problem: str | None  # Why the last snapshot was not whole.

    @functools.cached_property
    def overdue(self) -> int:
        return sum(each.is_overdue for each in self.counted)

    @property
    def snoozed(self) -> int:
        return sum(each.snoozed_until is not None for each in self.counted)

    @property
    def is_ok(self) -> bool:
        # Without a whole snapshot, a repository may exist that was never listed.
        return bool(self.counted) and not self.overdue and not self.is_too_old(self.last_whole_at)

    @functools.cached_property
    def majority_not_reached(self) -> list[RepositoryStatus]:
        """Returns those that the last snapshot did not reach, if they are the majority."""
        if self.problem is None:
            return []
        not_reached = [each for each in self.counted if each.known.findings.unknown in _NOT_REACHED]
        return not_reached if 2 * len(not_reached) > len(self.counted) else []

    def with_own_problem(self) -> list[RepositoryStatus]:
        """Returns the repositories that have a problem of their own, beyond a common cause."""
        with_common_cause = {each.github_id for each in self.majority_not_reached}

        def has_own_problem(each: RepositoryStatus) -> bool:
            if each.known.is_pending or each.snoozed_until:
                return True
            if each.github_id in with_common_cause:
                return False
            is_left_behind = each.is_overdue and not each.was_included
            return each.state != "up_to_date" or each.age is None or is_left_behind

        return list(filter(has_own_problem, self.counted))

    def is_too_old(self, time: datetime | None) -> bool:
        return time is not None and (self.now - time).total_seconds() > self.max_age


def status_of(baseline: Baseline, max_age: float, *, is_running: bool) -> Status:
    now = datetime.now(UTC)
    parsed = functools.cache(parse_time)  # Most repositories share a few times.
    time_of_v1 = v1.time_for_status(baseline)
    counted, excluded = [], []
    for github_id, known in baseline.repositories.items():
        since = parsed(known.read_at if known.result else known.findings.listed_at)
        if time_of_v1 and not known.job.failures:
            since = time_of_v1
        age = (now - since).total_seconds() if since and since <= now else None
        state = _state_of(known)
        snoozed_until = None if state == "excluded" else known.requests.end_of_snooze(now)
        is_exempt = state == "excluded" or snoozed_until is not None
        is_overdue = not is_exempt and (age is None or age > max_age)
        was_included = is_included(known.present_name, baseline.include)
        each = RepositoryStatus(
            github_id, known, state, since, age, is_overdue, was_included, snoozed_until
        )
        if state == "excluded":
            excluded.append(each)
        else:
            counted.append(each)
    return Status(
        counted=counted,
        excluded=excluded,
        now=now,
        max_age=max_age,
        is_running=is_running,
        last_run_at=last_run_time(baseline),
        last_whole_at=last_whole_time(baseline),
        problem=baseline.problem,
    )


def ids_that_can_be_snoozed(baseline: Baseline) -> set[str]:
    """Only a problem that exists can be snoozed, or the snooze would hide one that begins later."""
    status = status_of(baseline, max_age=math.inf, is_running=False)
    github_ids = {each.github_id for each in status.with_own_problem()}
    for each in status.counted:
        if not each.was_included or each.known.restore_attempted_at:
            github_ids.add(each.github_id)
    return github_ids


def _state_of(known: Known) -> State:
    if known.findings.excluded:
        return "excluded"
    if known.job.running:
        return "running"
    if known.findings.unknown:
        return "unknown"
    if known.job.failures:
        return "failed"
    return "pending" if known.is_pending else "up_to_date"
