"""Repositories with random refs that git accepts."""

from tests.support.standin import repos

_PIECES = [
    *(bytes([byte]) for byte in b"abAB019-_+=,;!#$%&'()<>`|\"]{}"),
    *(character.encode() for character in "\xe9\x85\xa0\u2028\u2029\ufeff\u0301\U0001f600"),
    *(b"\x80", b"\xe9", b"\xff", b"a.b", b"a@", b"HEAD", b"refs", b"heads", b"x" * 60),
]


def random_name(rng):
    parts = (b"".join(rng.choices(_PIECES, k=rng.randint(1, 5))) for _ in range(rng.randint(1, 3)))
    return b"/".join(parts)


def random_repository(rng, path):
    repos.create(path, [])
    commits = [repos.commit(path, f"commit {number}") for number in range(2)]
    # A branch that points at a tag object gets a second, peeled line.
    targets = [*commits * 4, repos.tag_object(path, commits[0])]
    spaces = [*[b"refs/heads/"] * 5, b"refs/tags/", b"refs/pull/", b"refs/headsup/"]
    refs = {b"refs/heads/main": commits[0]}
    for _ in range(rng.randint(0, 40)):
        refs[rng.choice(spaces) + random_name(rng)] = rng.choice(targets)
    repos.write_refs(path, refs)
    if rng.random() < 0.3:
        repos.git(path, "symbolic-ref", "refs/heads/alias", "refs/heads/main")
    return path
