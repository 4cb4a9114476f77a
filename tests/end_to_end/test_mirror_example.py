"""examples/mirror.sh keeps its usage, its files and its variables."""

import subprocess

import pytest

from tests.support.harness import ROOT
from tests.support.standin import repos
from tests.support.standin.github import TOKEN


@pytest.fixture
def mirror(acme, nightly):
    """Pipes a new snapshot into the script, which no variable tells of the server."""

    def run(*command, **variables):
        snapshot = (nightly.snapshot().folder / "new").read_bytes()
        program = [ROOT / "examples" / "mirror.sh", "-", *command]
        env = {"GITHUB_SERVER_URL": "http://127.0.0.1:9", "TMPDIR": nightly.tmp, **variables}
        started = acme.start(program=program, env=env, cwd=nightly.folder, stdin=subprocess.PIPE)
        result = started.finish(snapshot)
        assert nightly.leftovers() == []
        return result

    return run


def test_it_runs_the_command_in_each_mirror_and_repeats_only_what_failed(acme, nightly, mirror):
    (nightly.folder / "analyze").write_text(
        'echo "$1 $REPOSITORY $REPOSITORY_ID ${PWD##*/} ${#GH_TOKEN}"; [ "$REPOSITORY" != r0 ]'
    )
    (nightly.folder / "analyze").chmod(0o755)
    acme.fill(2)
    lines = [f"a b {name} {repo.id} {repo.id} {len(TOKEN)}\n" for name, repo in acme.repos.items()]
    first = mirror("./analyze", "a b")
    assert (first.status, first.stdout) == (1, "".join(lines)) and "r0" in first.stderr
    assert mirror("./analyze", "a b").stdout == lines[0]
    assert (nightly.folder / "baseline.jsonl").exists()


def test_it_falls_back_on_git_credentials_and_limits_removals(acme, nightly, mirror):
    (nightly.folder / ".gitconfig").write_text("[credential]\nhelper = store\n")
    (nightly.folder / ".git-credentials").write_text(acme.url.replace("//", f"//me:{TOKEN}@"))
    acme.fill(2)
    first = mirror(GH_TOKEN=None, HOME=nightly.folder)
    assert (first.status, first.stderr) == (0, "")
    gone = nightly.mirror("r1")
    assert repos.formula(gone) == acme.right()["r1"]
    del acme.repos["r1"]
    assert mirror(MAX_REMOVALS=0).status == 0 and gone.exists()
    assert mirror().status == 0 and not gone.exists()
