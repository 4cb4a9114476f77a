"""Fourteen nights of examples/analysis.yml. `make test` plays them, and `make nights` under act."""

from tests.support.acme import on_reads
from tests.support.standin import repos
from tests.support.standin.app import AppWithManyTokens
from tests.support.standin.wire import Reply

# bash reads this before the example's command, which can therefore stay as it is.
MISHAPS = """
case ${REPOSITORY:-none} in
  "$FAILS") echo "::error::from a repository"; echo "its server is down" > "$REASON_FILE"; exit 1 ;;
  "$IS_CANCELLED") kill -INT "$PPID"; sleep 60 ;;
  "$OUTLIVES_THE_RUNNER") touch "$BASH_ENV.started"; sleep 60 ;;
esac
"""
FORBIDDEN = Reply(403, b"Access is blocked.")


def play(github, folder, run):
    """`run(env, form)` plays one run, and returns whether it was green, and its errors.

    `form` is None for a scheduled run. Once the file BASH_ENV.started exists, the runner must die.
    """
    (folder / "mishaps").write_text(MISHAPS)
    app = github.fault = AppWithManyTokens(github)
    for name in ("api", "web", "docs", "old", "blocked"):
        github.add(name, repos.create(folder / "server" / name))
    day = 0

    def night(story, *errors, is_red=False, form=None, after_days=1, **mishaps):
        nonlocal day
        day += after_days
        env = {"BASH_ENV": folder / "mishaps", "MOVED_SECONDS": day * 86400, **mishaps}
        is_green, annotations = run(env, form)
        print(f"Day {day:2}, {'green' if is_green else 'red'}: {story}", flush=True)
        assert is_green == (not errors and not is_red), annotations
        assert len(annotations) == len(errors), annotations
        assert all(words in text for words, text in zip(errors, annotations, strict=True))

    def add_a_commit(name):
        tree, parent = (github.git(name, "rev-parse", each) for each in ("main^{tree}", "main"))
        author = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
        commit = github.git(name, *author, "commit-tree", tree, "-p", parent, "-m", "more")
        github.git(name, "update-ref", "refs/heads/main", commit)

    night("the first night")
    add_a_commit("api")
    night("a push")
    github.rename("web", "site")
    del github.repos["old"]
    night("a rename and a removal")
    add_a_commit("docs")
    night("an analysis fails", "docs failed: status 1: its server is down", FAILS="docs")
    blocked = on_reads(FORBIDDEN, "blocked")
    github.fault = lambda request: blocked(request) or app(request)
    night("it works again, and a repository is unreadable")
    night("it is unreadable for the second night")
    night("and for the third", "1 is overdue", "blocked is 3 days behind: unreadable: forbidden")
    night("a snooze from the form", form={"requests": "snooze blocked --for 60d"}, after_days=0.2)
    night("it is snoozed", after_days=0.8)
    add_a_commit("api")
    night("a cancel", "interrupted by SIGINT", "api failed: interrupted", IS_CANCELLED="api")
    night("the night after it")
    add_a_commit("site")
    night("the runner dies", is_red=True, OUTLIVES_THE_RUNNER="site")
    github.git("site", "update-ref", "refs/heads/main", "main^")
    night("the night after it, with that push undone")
    add_a_commit("docs")
    github.add("new", repos.create(folder / "server" / "new"))
    night("after ten days with no run", after_days=11)
    github.fault = app
    night("the blocked repository is back")

    commits = {"api": 3, "site": 1, "docs": 3, "blocked": 1, "new": 1}
    assert github.caller.results() == {
        f"{name}@{github.repos[name].id}": f"{name} has {count} commits"
        for name, count in commits.items()
    }
    assert [path for path in github.caller.paths() if "/old@" in path and ".set-aside" in path]
    assert github.caller.read("runs.jsonl").count('"result":"done"') == 13
    assert github.caller.refs().keys() == {"refs/heads/main", "refs/iris-batch/acme/default"}
