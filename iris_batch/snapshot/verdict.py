"""Judges how a cycle went, from its last record: the exit status, warnings and closing line."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from iris_batch.errors import ErrorKind
from iris_batch.reasons import NO_CONTENTS, REASONS, Category, advice
from iris_batch.snapshot.records import Record

_MOST_NAMES = 5  # With more failed repositories, the closing line only counts them.


@dataclass(frozen=True)
class Verdict:
    status: int
    closing_line: str
    error_kind: ErrorKind
    has_failures: bool = False


def judge(last: Record, max_failures: int | None, error_kind: ErrorKind) -> Verdict:
    """Returns the verdict. `error_kind` is that of the error of an incomplete cycle."""

    def verdict(status: int, text: str, kind: ErrorKind) -> Verdict:
        return Verdict(status, f"{_counts(last)}; {text}", kind, has_failures=last["failed"] > 0)

    if not last["complete"]:
        return verdict(1, f"incomplete: {last['error']}", error_kind)
    if last["failed"] and not last["digested"]:
        reason, detail = last["failures"][0]["reason"], last["failures"][0]["detail"]
        text = f"every read failed, the first with: {detail} - {advice(reason, detail)}"
        is_refusal = REASONS[reason].category is Category.REFUSAL
        return verdict(1, text, "access" if is_refusal else "other")
    if max_failures is not None and last["failed"] > max_failures:
        text = f"complete, but with more failures than --max-failures {max_failures}"
        return verdict(3, text, "other")
    return verdict(0, "complete", "none")


def warnings_of_failed_reads(last: Record) -> list[str]:
    lacking = [failure for failure in last["failures"] if NO_CONTENTS in failure["detail"]]
    if not lacking:
        return []
    return [f"the token lacks the permission Contents: read for {len(lacking)} of those listed"]


def warnings_of_listing(last: Record) -> Iterator[str]:
    if not last["complete"]:
        return
    if last["listed"] != last["expected"]:
        yield f"GitHub counts {last['expected']} repositories but listed {last['listed']}"
    elif not last["listed"]:
        yield f"{last['organization']} is empty: it has no repositories that this token can see"
    if last["listed"] and last["excluded"] == last["listed"]:
        yield "the filters leave out every repository"


def _counts(last: Record) -> str:
    return (
        f"{last['organization']}: {last['listed']} listed, {last['digested']} digested, "
        f"{last['excluded']} excluded, {_failed(last['failures'])} in {last['seconds']} s"
    )


def _failed(failures: list[Record]) -> str:
    """Returns text such as "3 failed (2 timeout: api, web; 1 auth: docs)"."""
    if not failures:
        return "0 failed"
    groups = []
    for reason, count in Counter(failure["reason"] for failure in failures).most_common():
        names = [f["repository"] for f in failures if f["reason"] == reason and f["repository"]]
        if names and len(failures) <= _MOST_NAMES:
            groups.append(f"{count} {reason}: {', '.join(sorted(names))}")
        else:
            groups.append(f"{count} {reason}")
    return f"{len(failures)} failed ({'; '.join(groups)})"
