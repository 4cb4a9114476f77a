"""Real bare repositories, and the shell formula that is the digest's oracle."""

import os
import subprocess
from pathlib import Path

FORMULA = """echo v1:$(git ls-remote --heads "$URL" | LC_ALL=C sort | sha256sum | cut -d' ' -f1)"""

GIT_ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    # These undo the defaults of git 3.0. GitHub has SHA-1, and the tests write refs as files.
    "GIT_DEFAULT_HASH": "sha1",
    "GIT_DEFAULT_REF_FORMAT": "files",
    "GIT_CONFIG_PARAMETERS": "'safe.bareRepository=all'",
}


def git(path, *arguments, stdin=b""):
    command = ["git", "-C", str(path), *arguments]
    done = subprocess.run(command, input=stdin, env=GIT_ENV, capture_output=True, check=True)
    return done.stdout.strip()


def formula(url):
    git("/", "ls-remote", str(url))  # The formula alone would hash a failed read as well.
    env = {**GIT_ENV, "URL": str(url)}
    return subprocess.check_output(["sh", "-c", FORMULA], env=env, cwd="/", text=True).strip()


def commit(path, message, files=None):
    listing = b""
    for name, content in (files or {}).items():
        blob = git(path, "hash-object", "-w", "--stdin", stdin=content)
        listing += b"100644 blob %s\t%s\n" % (blob, name.encode())
    tree = git(path, "mktree", stdin=listing)
    stamp = b"stand-in <stand-in@example.invalid> 1700000000 +0000"
    text = b"tree %s\nauthor %s\ncommitter %s\n\n%s\n" % (tree, stamp, stamp, message.encode())
    return git(path, "hash-object", "-w", "-t", "commit", "--stdin", stdin=text)


def tag_object(path, target):
    text = b"object %s\ntype commit\ntag t\ntagger t <t@example.invalid> 1 +0000\n\nt\n" % target
    return git(path, "mktag", stdin=text)


def write_refs(path, refs):
    """Replaces all refs. In packed refs, a name can hold bytes that a file system refuses."""
    lines = [b"%s %s\n" % (target, name) for name, target in sorted(refs.items())]
    Path(path, "packed-refs").write_bytes(b"".join(lines))


def create(path, branches=(b"main",), tags=(), object_format="sha1"):
    Path(path).mkdir(parents=True)
    git(path, "init", "--bare", "--template=", "-b", "main", f"--object-format={object_format}")
    names = [b"refs/heads/" + name for name in branches] + [b"refs/tags/" + name for name in tags]
    if names:
        write_refs(path, dict.fromkeys(names, commit(path, Path(path).name)))
    return Path(path)


def push(path, message, branch="main", files=None):
    git(path, "update-ref", f"refs/heads/{branch}", commit(path, message, files).decode())
