"""Formats a status for programs. docs/records.schema.json describes the records."""

import functools
from collections.abc import Iterator

from iris_batch.baseline.record import HELD_BACK, MISSING
from iris_batch.text import json_line
from iris_batch.times import record_time
from iris_batch.views.status import Status


def status_records(status: Status) -> Iterator[str]:
    time = functools.cache(record_time)  # Most repositories share a few times.
    everyone = status.counted + status.excluded
    everyone.sort(key=lambda each: (each.known.present_name, each.github_id))
    for each in everyone:
        known = each.known
        has_read_failed = known.findings.unknown not in (None, MISSING, HELD_BACK)
        record = {
            "type": "repository_status",
            "repository": known.present_name,
            "github_id": each.github_id,
            "state": each.state,
            "overdue": each.is_overdue,
            "since": time(each.since),
            "analyzed_at": known.handled_at,
            "failures": known.job.failures,
            "last_failure": known.job.last_failure,
            "reason": known.findings.unknown if has_read_failed else None,
            "snoozed_until": time(each.snoozed_until),
            "last_seconds": known.last_seconds,
        }
        yield json_line(record)
    yield json_line(
        {
            "type": "status",
            "ok": status.is_ok,
            "repositories": len(status.counted),
            "overdue": status.overdue,
            "snoozed": status.snoozed,
            "excluded": len(status.excluded),
            "running": status.is_running,
            "last_run_at": time(status.last_run_at),
            "error": status.problem,
        }
    )
