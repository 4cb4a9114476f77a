"""What `status` must say, worked out from the events of the nights and not from the baseline."""

from tests.support.random_organization import matches


class AlertModel:
    def __init__(self):
        self.time = None  # The start of the latest snapshot that says when it began.
        self.whole_at = None
        self.names = {}  # Of each repository that is followed, as it was last listed.
        self.recorded = set()  # A job's start has been saved, or it was acknowledged.
        self.excluded = set()
        self.snoozed_until = {}
        # When a night last analyzed it or found it up to date, and when its result was last right.
        # Both begin with the first snapshot that listed it.
        self.confirmed_at, self.right_at = {}, {}

    def snapshot_recorded(self, new, up_to_date, right):
        self.time = new.started_at or self.time
        if new.why_not_whole is None or self.whole_at is None:
            self.whole_at = self.time
        for github_id, entry in new.entries.items():
            self.names[github_id] = entry.name
            self.excluded.discard(github_id)
            self.confirmed_at.setdefault(github_id, self.time)
            if github_id in right or github_id not in self.right_at:
                self.right_at[github_id] = self.time
            if github_id in up_to_date:
                self._confirm(github_id)
        for github_id in self.names.keys() - new.entries.keys():
            self._not_read(github_id, new)

    def _not_read(self, github_id, new):
        is_included = not new.include or matches(self.names[github_id], new.include)
        is_left_out = github_id in new.excluded_ids
        is_gone = not is_left_out and new.why_not_whole is None
        is_rejected = is_left_out and is_included
        has_no_filter = new.filters is not None and not new.filters.in_words()
        if (is_gone or is_rejected) and github_id not in self.recorded:
            self.drop(github_id)
        elif is_rejected:
            self.excluded.add(github_id)
        elif is_gone or has_no_filter:
            self.excluded.discard(github_id)

    def acknowledged(self, github_id):
        self.recorded.add(github_id)
        self.right_at[github_id] = self.time
        self._confirm(github_id)

    def _confirm(self, github_id):
        self.confirmed_at[github_id] = self.time
        self.snoozed_until.pop(github_id, None)

    def drop(self, github_id):
        for facts in (self.names, self.confirmed_at, self.right_at, self.snoozed_until):
            facts.pop(github_id, None)
        self.recorded.discard(github_id)
        self.excluded.discard(github_id)

    def check(self, result, now, max_age):
        """Checks the result of `status --format jsonl`."""
        snoozed = {github_id for github_id, end in self.snoozed_until.items() if end > now}
        watched = self.names.keys() - self.excluded - snoozed
        unconfirmed = {key for key in watched if now - self.confirmed_at[key] > max_age}
        was_none_whole = now - self.whole_at > max_age
        if result.status == 0:
            assert [key for key in watched if now - self.right_at[key] > max_age] == []
            assert not was_none_whole
        else:
            assert result.status == 1 and (unconfirmed or was_none_whole)

        *records, last = result.records
        assert {r["github_id"]: r["repository"] for r in records} == self.names
        assert {r["github_id"] for r in records if r["overdue"]} == unconfirmed
        assert {r["github_id"] for r in records if r["state"] == "excluded"} == self.excluded
        assert last["ok"] == (result.status == 0) == (not unconfirmed and not was_none_whole)
