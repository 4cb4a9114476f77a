"""Snapshots made up for the offline commands."""

import functools
import json
from datetime import UTC, datetime, timedelta

from iris_batch.baseline import transitions
from iris_batch.baseline.update import updating
from iris_batch.times import record_time


def repository_record(name, *, github_id=None, commit=1, **changes):
    return {
        "type": "repository",
        "organization": "acme",
        "repository": name,
        "github_id": github_id or f"R_{name}",
        "remote_url": f"https://git.example.com/acme/{name}.git",
        "pushed_at": "2026-12-01T10:00:00Z",
        "digest": f"v1:{commit:064x}",
        "branches": 1,
        "disk_kb": 1024,
        "archived": False,
        "fork": False,
        **changes,
    }


def failure(name, reason="timeout", detail="no complete reply"):
    identity = {"repository": name, "github_id": name and f"R_{name}", "pushed_at": None}
    return {**identity, "reason": reason, "detail": detail, "attempts": 3}


def filters(**changes):
    return {"archived": True, "forks": True, "include": [], "exclude": [], **changes}


def last_record(digested, failures=(), excluded=0, **changes):
    listed = digested + len(failures) + excluded
    return {
        "type": "failures",
        "schema": "iris.refs_snapshot.v1",
        "organization": "acme",
        "complete": True,
        "error": None,
        "expected": listed,
        "listed": listed,
        "digested": digested,
        "excluded": excluded,
        "failed": len(failures),
        "failures": list(failures),
        "filters": filters(),
        "reader": "git",
        "parallelism": 16,
        "fell_back": False,
        "started_at": "2026-12-25T12:00:00Z",
        "seconds": 27.1,
        "cli_version": "0.1.0",
        **changes,
    }


def write_snapshot(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


def whole(*records, **changes):
    return [*records, last_record(len(records), **changes)]


def on_day(day, *records, **changes):
    """Returns a whole snapshot of that day of November 2026."""
    return whole(*records, **{"started_at": f"2026-11-{day:02}T03:00:00Z", **changes})


def hours_ago(hours, *records, **ending):
    """Returns a whole snapshot that began so long ago."""
    started_at = record_time(datetime.now(UTC) - timedelta(hours=hours))
    return whole(*records, started_at=started_at, **ending)


def without(*names, **filter_values):
    """Returns the ending of a snapshot that has left these out, by default with --no-archived."""
    return {
        "excluded": len(names),
        "excluded_ids": [f"R_{name}" for name in names],
        "filters": filters(**(filter_values or {"archived": False})),
    }


def changes(result):
    return [(record["repository"], record["change"]) for record in result.records]


def edit_baseline(path, name, edit):
    """Replaces the record of the repository with that name by `edit(record)`."""
    with updating(str(path)) as update:
        records = update.before.repositories.items()
        edited = {key: edit(known) for key, known in records if known.name == name}
        assert edited, f"{name} is not in the baseline"
        update.write(update.before.updated(edited))


def edit_part(path, name, part, **fields):
    """Sets fields in one part of that repository's record, such as `job`."""

    def edit(known):
        return known._replace(**{part: getattr(known, part)._replace(**fields)})

    edit_baseline(path, name, edit)


def record_failures(path, name, *texts):
    """Records failures as `foreach` does, whose own tests show that it does."""
    for text in texts:
        edit_baseline(path, name, functools.partial(transitions.job_failed, how=text))


def set_last_seconds(baseline, **by_name):
    for name, seconds in by_name.items():
        edit_part(baseline, name, "result", last_seconds=float(seconds))
