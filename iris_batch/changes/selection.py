"""Finds the repositories that the arguments of a command such as `ack` or `redo` name."""

from collections.abc import Iterator, Mapping, Sequence

from iris_batch import urls
from iris_batch.baseline.record import Baseline, Known
from iris_batch.errors import UsageError
from iris_batch.snapshot.file import Entry
from iris_batch.snapshot.lines import read_lines


def expand_stdin(words: Sequence[str]) -> Iterator[str]:
    """Yields the words, with the lines of stdin in place of `-`."""
    for word in words:
        if word == "-":
            yield from (line.text.strip() for line in read_lines("-"))
        else:
            yield word


def matching_ids(words: Sequence[str], entries: Mapping[str, Entry]) -> dict[str, list[str]]:
    """Takes each word as a GitHub id, or else as a name or a URL in any letter case."""
    matches: dict[str, list[str]] = {word.lower(): [] for word in words if word not in entries}
    for github_id, entry in entries.items():
        for text in (entry.name, entry.remote_url):
            if text and text.lower() in matches:
                matches[text.lower()].append(github_id)
    return {word: [word] if word in entries else matches[word.lower()] for word in words}


def select(words: Sequence[str], entries: Mapping[str, Entry]) -> tuple[set[str], list[str]]:
    """Returns the ids, and a sentence for each word that names no repository, or several."""
    return _unambiguous(matching_ids(words, entries))


def select_in_baseline(words: Sequence[str], baseline: Baseline) -> tuple[set[str], list[str]]:
    """Is like `select`, for the names that `status` prints.

    It looks for a name among the repositories that are not excluded, then among the excluded ones,
    which may have been renamed unseen, and then among the earlier names of renamed repositories.
    """
    if not baseline.exists:
        raise UsageError(f"there is no baseline at {baseline.source}. Check the path.")
    present, excluded, earlier = {}, {}, {}
    for github_id, known in baseline.repositories.items():
        if known.findings.excluded:
            excluded[github_id] = _as_named_now(known)
        else:
            present[github_id] = _as_named_now(known)
        if known.findings.new_name:
            earlier[github_id] = known.as_entry()
    in_present = matching_ids(words, present)
    in_excluded = matching_ids(words, excluded)
    in_earlier = matching_ids(words, earlier)
    return _unambiguous(
        {word: in_present[word] or in_excluded[word] or in_earlier[word] for word in words}
    )


def _as_named_now(known: Known) -> Entry:
    url = known.remote_url
    if url and known.findings.new_name:
        url = urls.with_name(url, known.findings.new_name)
    return Entry(known.present_name, remote_url=url)


def _unambiguous(matches: Mapping[str, list[str]]) -> tuple[set[str], list[str]]:
    github_ids: set[str] = set()
    problems = []
    for word, found in matches.items():
        if len(found) == 1:
            github_ids.update(found)
        elif found:
            problems.append(
                f"{word!r} fits more than one repository ({', '.join(found)}) and was skipped; "
                "give the id instead"
            )
        else:
            problems.append(
                f"{word!r} matches no repository and was skipped; "
                "give a GitHub id, a name without its owner, or a remote_url"
            )
    return github_ids, problems
