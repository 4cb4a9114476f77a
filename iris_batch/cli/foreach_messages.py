"""Says on stderr how each repository of a `foreach` ended, and how the whole run did."""

from collections.abc import Sequence

from iris_batch.foreach.jobs import Ending, Job, Outcome
from iris_batch.output import console
from iris_batch.output.relay import Relay
from iris_batch.text import count_of

_MOST_NAMES = 20


class RunMessages:
    def __init__(self, jobs: Sequence[Job], relay: Relay) -> None:
        self.failed: list[str] = []
        self._relay = relay
        self._total = len(jobs)
        self._pending = sum(not job.is_restore for job in jobs)
        self._ended = 0
        self._done = 0
        self._restored = 0

    def job_ended(self, outcome: Outcome) -> None:
        job = outcome.job
        self._count(outcome)
        what: str = "missing mirror" if job.is_restore else job.change.kind
        if job.change.is_only_marked:
            what = "redo"
        line = f"[{self._ended}/{self._total}] {job.change.name} ({what}): {_result(outcome)}"
        if outcome.failure:
            console.error(line)
        else:
            console.say(line)

    def tick(self) -> None:
        console.has_caught_up()  # This writes what stderr did not take earlier.

    def before_save(self) -> None:
        self._relay.flush_to_disk()

    def closing_line(self, *, unknown: int, seconds: float, is_budget_spent: bool) -> str:
        if not self._total:
            return f"nothing to do, {unknown} unknown" if unknown else "nothing to do"
        parts = [f"{self._done} done", f"{len(self.failed)} failed{_names(self.failed)}"]
        if self._restored:
            parts.append(count_of(self._restored, "mirror restored", "mirrors restored"))
        if self._pending:
            why = " when the budget was spent" if is_budget_spent else ""
            parts.append(f"{self._pending} more left pending{why}")
        if unknown:
            parts.append(f"{unknown} unknown")
        return f"after {seconds:.1f} s: {', '.join(parts)}"

    def _count(self, outcome: Outcome) -> None:
        job = outcome.job
        self._ended += 1
        if outcome.ending is Ending.FAILED:
            self.failed.append(job.change.name)
        if job.is_restore:
            self._restored += outcome.has_restored
        elif outcome.ending not in (Ending.INTERRUPTED, Ending.POSTPONED):
            self._pending -= 1
            self._done += outcome.ending is Ending.DONE


def _result(outcome: Outcome) -> str:
    job, time = outcome.job, f"{outcome.seconds:.1f} s"
    if outcome.failure:
        return f"failed after {time}: {outcome.failure.how}. {outcome.failure.detail}".rstrip(" .")
    if outcome.ending is Ending.INTERRUPTED:
        return f"interrupted after {time}"
    if outcome.ending is Ending.POSTPONED:
        return f"interrupted after {time}, while it waited for the server"
    if outcome.ending is Ending.SKIPPED:
        return "skipped, since another command has acknowledged or forgotten it"
    if job.is_restore and not outcome.has_restored:
        return f"discarded after {time}, since it has changed; the next snapshot will list it"
    if outcome.has_run_command or (outcome.cloned and outcome.cloned.branches):
        return f"done in {time}"
    return f"done in {time}, with nothing to clone and no command run"


def _names(names: list[str]) -> str:
    if not names:
        return ""
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return f" ({', '.join(names[:_MOST_NAMES])}{more})"
