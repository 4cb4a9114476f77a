"""Shows how far a `foreach` has come, how long it still takes, and what is running."""

from collections.abc import Collection, Sequence

from iris_batch.baseline.record import Baseline
from iris_batch.changes.estimate import expected_seconds, usual_seconds
from iris_batch.foreach.jobs import Job, Options, Outcome
from iris_batch.output.bar import Bar
from iris_batch.times import short_duration

_BAR_FORMAT = "|{bar}| {n_fmt}/{total_fmt}{postfix}"
_REMARK_WIDTH = 56  # So that the bar keeps its length while the names change.
_MOST_NAMES = 3
_SHORTEST_JOB = 0.1


class RunBar:
    """The time left is the baseline's estimate, corrected by how fast this run has been."""

    def __init__(self, jobs: Sequence[Job], baseline: Baseline, options: Options) -> None:
        self._bar = Bar(_BAR_FORMAT)
        self._options = options
        self._usual_seconds = usual_seconds(baseline)
        self._total = len(jobs)
        self._ended = 0
        self._failed = 0
        self._expected_for_rest = sum(map(self._expected, jobs))
        self._expected_for_ended = 0.0
        self._taken_by_ended = 0.0
        self._running_since: dict[Job, float] = {}

    def job_ended(self, outcome: Outcome) -> None:
        self._ended += 1
        self._failed += outcome.failure is not None
        self._expected_for_rest -= self._expected(outcome.job)
        if outcome.cloned or outcome.has_run_command:
            self._expected_for_ended += self._expected(outcome.job)
            self._taken_by_ended += outcome.seconds_of_work

    def update(self, running: Collection[Job], now: float) -> None:
        """`running` begins with the job that has been running longest."""
        self._running_since = {job: self._running_since.get(job, now) for job in running}
        if not self._bar.is_due():
            return
        seconds_left = self._seconds_left(now)
        parts = [f"{self._failed} failed"]
        parts.append("? left" if seconds_left is None else f"{short_duration(seconds_left)} left")
        for job, since in list(self._running_since.items())[:_MOST_NAMES]:
            parts.append(f"{job.words.name} ({short_duration(now - since)})")
        self._bar.draw(self._ended, self._total, ", ".join(parts).ljust(_REMARK_WIDTH))

    def finish(self) -> None:
        self._bar.finish(self._ended, self._total, f"{self._failed} failed")

    def _expected(self, job: Job) -> float:
        usual = 1 if self._usual_seconds is None else self._usual_seconds
        return max(expected_seconds(job.change, usual) if job.change else usual, _SHORTEST_JOB)

    def _seconds_left(self, now: float) -> float | None:
        if self._expected_for_ended:
            pace = self._taken_by_ended / self._expected_for_ended
        elif self._usual_seconds is not None:
            pace = 1
        else:
            return None
        not_started = pace * (
            self._expected_for_rest - sum(map(self._expected, self._running_since))
        )
        remainders = [
            max(pace * self._expected(job) - (now - since), 0)
            for job, since in self._running_since.items()
        ]
        if_shared_evenly = (not_started + sum(remainders)) / self._options.jobs
        return max([min(if_shared_evenly, self._options.budget - now), *remainders, 0])
