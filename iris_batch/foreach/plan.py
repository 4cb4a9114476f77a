"""Turns a comparison into the jobs of a run, and refuses what can never work."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from iris_batch import urls
from iris_batch.baseline.record import NOT_KNOWN, Known
from iris_batch.changes import names
from iris_batch.changes.comparison import TO_CLONE, Change, Comparison
from iris_batch.changes.order import (
    in_foreach_order,
    insert_less_urgent,
    past_time,
    time_of_failure,
)
from iris_batch.changes.selection import matching_ids
from iris_batch.digest import NO_BRANCH
from iris_batch.errors import UsageError
from iris_batch.foreach.clone.mirrors import Mirrors
from iris_batch.foreach.jobs import Job, Options
from iris_batch.snapshot.file import Snapshot, read_snapshot
from iris_batch.views.todo import words_of, words_of_change


def plan_jobs(comparison: Comparison, options: Options, mirrors: Mirrors | None) -> list[Job]:
    """Returns the pending changes and the missing mirrors, in the order to work in."""
    if options.command and not options.all_changes:
        # The command may store its result by name, so it must run for the new name.
        changes = [
            change._replace(kind="changed") if change.kind == "renamed" else change
            for change in comparison.changes
        ]
        comparison = replace(comparison, changes=changes)
    changes = in_foreach_order(comparison, is_parallel=options.jobs > 1)
    jobs = _jobs_for(changes, comparison, options, mirrors)
    if mirrors:
        mirrors.refuse_shared_folders({**comparison.old.recorded, **comparison.new.entries})
        jobs = insert_less_urgent(
            jobs,
            _restore_jobs(comparison, mirrors, is_parallel=options.jobs > 1),
            failed_at=lambda job: time_of_failure(job.known),
            waiting_since=_time_of_last_restore,
        )
    return jobs


def job_to_try(word: str, comparison: Comparison, options: Options) -> Job:
    """Returns the job for the repository that the word names, whether or not it is pending."""
    new = comparison.new
    (github_ids,) = matching_ids([word], new.entries).values()
    if len(github_ids) > 1:
        raise UsageError(
            f"{word!r} fits more than one repository ({', '.join(github_ids)}). Give its id."
        )
    if not github_ids:
        raise UsageError(
            f"{word!r} matches no repository in {new.source}. Give --try a name without its owner, "
            "a GitHub id or a remote_url. A removal cannot be tried."
        )
    (github_id,) = github_ids
    after = new.entries[github_id]
    if not after.digest:
        raise UsageError(
            f"{new.source} has no digest for {after.name}, since reading it failed "
            f"({after.failure_reason}). Take a new snapshot."
        )
    known = comparison.old.recorded.get(github_id, NOT_KNOWN)
    # Its failures and its mark say nothing about this try.
    known = Known(known.name, known.remote_url, known.result)
    change = Change(
        github_id, "changed" if known.result else "added", known.as_entry(), after, known
    )
    (job,) = _jobs_for([change], comparison, options, mirrors=None)
    return job


def needs_login(jobs: Sequence[Job], options: Options) -> bool:
    if any(job.fetches for job in jobs):
        return True
    is_command_run = any(job.has_content or options.all_changes for job in jobs)
    return options.pass_token and options.command is not None and is_command_run


def read_new(path: str, options: Options) -> Snapshot:
    """Refuses a snapshot that would send git, or a command with the token, to another server."""
    new = read_snapshot(path)
    for entry in new.digested().values():
        url = entry.remote_url or ""
        if options.settings and not urls.is_on_server(url, options.settings.github_url):
            raise UsageError(
                f"{new.source} has the URL {url!r} for {entry.name}, which is not on "
                f"{options.settings.github_url}. Give foreach the same --github-url as snapshot."
            )
    return new


def urls_to_probe(new: Snapshot, jobs: Sequence[Job]) -> list[str]:
    """Returns NEW's remotes, beginning with those that are least likely to be broken."""
    failed_before = {job.github_id for job in jobs if job.has_failed_before}
    place_in_queue = {job.github_id: place for place, job in enumerate(jobs)}

    def suspicion(github_id: str) -> tuple[bool, int]:
        # A clone fails near the front of the queue, so those far from it are probed first.
        return github_id in failed_before, -place_in_queue.get(github_id, len(jobs))

    entries = new.digested()
    return [entries[github_id].remote_url or "" for github_id in sorted(entries, key=suspicion)]


def _jobs_for(
    changes: Sequence[Change], comparison: Comparison, options: Options, mirrors: Mirrors | None
) -> list[Job]:
    namesakes = names.namesakes_of(changes, comparison)
    removed = {change.github_id for change in comparison.of("removed")}
    jobs = []
    for change in changes:
        previous_name = names.previous_name(change, namesakes, removed)
        words = words_of_change(change, comparison.new)
        job = Job(words, change.known, change.after, change, previous_name=previous_name)
        # A repository that has lost all its branches needs no clone, but its mirror must follow.
        has_mirror = mirrors and change.kind in TO_CLONE and mirrors.exists(change.github_id)
        if (options.uses_clones and job.has_content) or has_mirror:
            job = job._replace(fetches=True)
        if options.command and options.all_changes and change.kind not in TO_CLONE:
            job = job._replace(at_risk=names.at_risk_from(change, namesakes, comparison))
        jobs.append(job)
    return jobs


def _restore_jobs(comparison: Comparison, mirrors: Mirrors, *, is_parallel: bool) -> list[Job]:
    to_clone = {change.github_id for change in comparison.of(*TO_CLONE)}
    jobs = []
    for github_id, after in comparison.new.digested().items():
        if github_id in to_clone:
            continue
        known = comparison.old.repositories[github_id]
        words = words_of(github_id, after, comparison.new)
        if known.as_entry().digest != NO_BRANCH and not mirrors.is_usable(github_id):
            jobs.append(Job(words, known, after, fetches=True, previous_name=known.name))
    jobs.sort(key=lambda job: job.name)
    if is_parallel:
        jobs.sort(key=lambda job: job.entry.disk_kb or 0, reverse=True)
    return sorted(jobs, key=_time_of_last_restore)


def _time_of_last_restore(job: Job) -> datetime:
    return past_time(job.known.restore_attempted_at)
