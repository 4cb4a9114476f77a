"""Finds the repositories that the arguments of `ack`, `redo` and `forget` name."""

from collections.abc import Iterator, Mapping, Sequence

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
    github_ids: set[str] = set()
    problems = []
    for word, found in matching_ids(words, entries).items():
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
