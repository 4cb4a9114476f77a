"""examples/iris.sh lets Iris send whole results or none, and its recipe works as printed."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from examples import iris_gh
from iris_batch.times import record_time
from tests.support.acme import program_in
from tests.support.docs import blocks_under
from tests.support.harness import ROOT
from tests.support.nightly import HANG, WAIT
from tests.support.snapshots import repository_record, whole, write_snapshot
from tests.support.standin import repos
from tests.support.standin.github import TOKEN

IRIS_SH = ROOT / "examples" / "iris.sh"
WINDOWS = [90, 60, 30, 15, 7]
REPEATS = [3, 10, 30]  # The seconds before each repetition of a read.

# It prints what Iris 1.5.0 prints, and like Iris it exits with 0 after most failures. The file
# `sent` takes the place of its server, and FAULT says what goes wrong. Each call of gh starts a
# Python, so it makes only the calls that READS names, and only in the first LOOKUPS windows.
IRIS = r"""
reads() { case " $READS " in *" $1 "*) ;; *) return 1 ;; esac; }
if [ "$1" = --version ]; then eval "${VERSION:-echo Iris v1.5.0}"; exit; fi
if [ "$1 $2" = "auth status" ]; then
  if [ "$FAULT" = login ]; then echo "Not authenticated. Run: iris login"; exit; fi
  printf 'Server: http://127.0.0.1:9\nToken:  iris_1234567...\n'
  exit
fi
if [ -z "$IRIS_NO_AUTO_UPDATE" ]; then touch "$START_DIR/updated"; fi
if [ "$FAULT" = hang ]; then
  mkdir "$TMPDIR/iris-report"
  : > "$START_DIR/$REPOSITORY.started"
  exec sleep 600
fi
if [ -n "$OTHER_PROGRAM" ]; then (cd "$1" && "$OTHER_PROGRAM" -c 'import json'); fi
if reads list; then gh pr list --repo "acme/$REPOSITORY" --state merged > /dev/null 2>&1; fi
if reads graphql; then
  gh api graphql -f query=q -F owner=acme -F "name=$REPOSITORY" > /dev/null 2>&1
fi
recent=$(git -C "$1" log --since=7.days --format=%H)
for days in 90 60 30 15 7; do
  if [ -z "$recent" ]; then
    echo "No commits found in the specified window. Nothing to analyze."
    continue
  fi
  for file in "$1"/.claude/*; do
    if [ -f "$file" ]; then printf 'Priming docs detected: %s\n' "${file#"$1"/}"; fi
  done
  if [ "$FAULT" = login ]; then continue; fi
  window=$((window + 1))
  if [ "$window" -gt "${LOOKUPS:-1}" ]; then READS=; fi
  if reads commits; then
    gh api "repos/acme/api/commits?since=$days&per_page=100" --paginate -q x \
      >> "$START_DIR/logins" 2> /dev/null
  fi
  login=login
  if reads login; then
    login=$(gh api "repos/acme/api/commits?author=${EMAIL:-a}&per_page=1" -q x 2> /dev/null)
  fi
  if reads name; then
    name=$(gh api "users/$login" -q .name 2> /dev/null)
    echo "${name:-the name in git}" >> "$START_DIR/authors"
  fi
  if reads own; then gh api user -q .login > /dev/null 2>&1; fi
  for other in $OTHER_AUTHORS; do gh api "users/$other" -q .name > /dev/null 2>&1; done
  git -C "$1" remote get-url origin > /dev/null
  printf '\nPushing to http://127.0.0.1:9... '
  case $FAULT in
    "push $days" | "every push") printf '\n[ERROR] Push failed\n  HTTP 500\n' >&2 ;;
    "other server") echo "done. (run: ?)" ;;
    crash) printf '\nConnectionResetError\n' >&2; [ "$days" != 7 ] || exit 1 ;;
    *) echo "$REPOSITORY $days" >> "$START_DIR/sent"; echo "done. (run: 14b5a6ff)" ;;
  esac
done
"""
# The calls that begin with FAULT run MISHAP. An App's token is always refused `api user`. Like the
# real gh, it obeys the variables that ask for colours or for a log of its traffic.
GH = f"""
[ "$GH_TOKEN" = {TOKEN} ] || exit 4
echo "$*" >> "$START_DIR/calls"
refuse() {{ echo "gh: Refused (HTTP $1)" >&2; exit 1; }}
say() {{ echo "$1" >&2; exit 1; }}
has_waited() {{ [ -e "$START_DIR/waits" ]; }}
if [ -n "$CLICOLOR_FORCE$GH_FORCE_TTY" ]; then printf '\\033[1m'; fi
if [ -n "$GH_DEBUG$DEBUG" ]; then echo "* Request to the server" >&2; fi
case "gh $*" in ${{FAULT:-none}}*) eval "${{MISHAP:-refuse 403}}" ;; esac
case "$*" in
  "api user "*) refuse 403 ;;
  "api rate_limit --include") printf %s "$QUOTA" ;;
  "api users/"*) echo "The name on GitHub" ;;
  "api repos/"*) echo login ;;
  *) echo '[]' ;;
esac
"""
SLEEP = 'echo "$1" >> "$START_DIR/waits"; eval "$WHILE_WAITING"'
KINDS = [value for value in vars(iris_gh).values() if isinstance(value, iris_gh.Kind)]
# This is how each read begins. The first is the script's own, before it starts Iris.
CALLS = {
    "check": "gh pr list --repo http",
    "list": "gh pr list --repo acme/api --state merged",
    "graphql": "gh api graphql",
    "commits": "gh api repos/acme/api/commits[?]since",
    "login": "gh api repos/acme/api/commits[?]author",
    "name": "gh api users/",
    "own": "gh api user -q",
}
OUT_OF_QUOTA = "say 'gh: API rate limit exceeded for installation ID 1. (HTTP 403)'"


def fault_in(read, mishap="refuse 403"):
    return {"READS": read, "FAULT": CALLS[read], "MISHAP": mishap}


def quota(resource, seconds):
    """Returns GitHub's reply while that quota is used up. Its clock is far from the machine's."""
    resources = {name: {"remaining": 1, "reset": 0} for name in ("core", "graphql")}
    resources[resource] = {"remaining": 0, "reset": 1_000_000_000 + seconds}
    head = "HTTP/2.0 200 OK\nDate: Sun, 09 Sep 2001 01:46:40 GMT\r\n\r\n"
    return head + json.dumps({"resources": resources})


@pytest.fixture(scope="module")
def recent_clone(tmp_path_factory):
    """Returns a clone whose only commit has today's date. Tests use a copy."""
    clone = tmp_path_factory.mktemp("clone")
    repos.git(clone, "init", "--template=", "--initial-branch=main")
    commit_in(clone, {"a": "a"})
    return clone


def commit_in(clone, files, message="a change"):
    for name, text in files.items():
        (clone / name).parent.mkdir(exist_ok=True)
        (clone / name).write_text(text)
        (clone / name).chmod(0o755)
    author = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    repos.git(clone, "add", "--all")
    repos.git(clone, *author, "commit", "--message", message)


@pytest.fixture
def work(tmp_path, recent_clone):
    return shutil.copytree(recent_clone, tmp_path / "work")


@pytest.fixture
def api(acme, work):
    """Adds the repository `api`, whose commits are those of `work`."""
    return acme.add("api", work / ".git")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    program_in(folder, "gh", GH)
    program_in(folder, "no-sleep", SLEEP)
    # No test may depend on the speed of the machine.
    limits = {kind.variable + suffix: 600 for kind in KINDS for suffix in ("", "_PATIENT")}
    return program_in(folder, "iris", IRIS) | limits | {"IRIS_SH_SLEEP": "no-sleep"}


@pytest.fixture
def run_iris(nightly, programs):
    def run(flags=("--clone", "--pass-token"), **env):
        return nightly.night(*flags, "--", IRIS_SH, env=programs | env)

    return run


@pytest.fixture
def start_by_hand(acme, tmp_path, work, programs):
    """Starts the script without foreach, which would end whatever the script leaves running."""

    def start(script=IRIS_SH, clone=work, **env):
        job = {"START_DIR": tmp_path, "REPOSITORY": "api", "REPOSITORY_URL": acme.remote("api")}
        return acme.start(program=[script], cwd=clone, env=programs | job | env)

    return start


@pytest.fixture
def by_hand(start_by_hand):
    return lambda **options: start_by_hand(**options).finish()


@pytest.fixture
def cron(acme, tmp_path, programs):
    def run(**env):
        line = blocks_under("Iris", "docs/recipes.md", "crontab")[0].partition(" * * * ")[2]
        line = line.replace("/srv/metrics", str(tmp_path)).replace("/srv/iris-batch", str(ROOT))
        env = {**programs, "GH_TOKEN": None, **env}
        return acme.start(program=["sh", "-c", line], cwd=tmp_path, env=env).finish()

    (tmp_path / "token.env").write_text(f"export GH_TOKEN={TOKEN}\n")
    return run


def lines_of(file):
    return file.read_text().splitlines() if file.exists() else []


def sent(folder):
    """Returns the windows that have reached Iris's server."""
    return [int(line.split()[1]) for line in lines_of(folder / "sent")]


def waits(folder):
    return list(map(int, lines_of(folder / "waits")))


def test_the_cron_line_mails_a_failed_push_and_repeats_it_silently(tmp_path, api, cron):
    bad = cron(FAULT="every push")
    assert bad.status == 1 and "logs/api.log" in bad.stderr
    good = cron()
    assert (good.status, good.stdout, good.stderr) == (0, "", "")
    assert sent(tmp_path) == WINDOWS


def record_old_analysis(acme, nightly, *, days_since_push):
    api = acme.repos["api"]
    api.pushed_at = record_time(datetime.now(UTC) - timedelta(days=days_since_push))
    record = repository_record(
        "api", github_id=api.id, digest=acme.right()["api"], pushed_at=api.pushed_at
    )
    write_snapshot(nightly.folder / "new", *whole(record, started_at="2025-01-01T03:00:00Z"))
    assert nightly.run(script="true").status == 0
    nightly.baseline.rename(nightly.folder / "baseline.jsonl")


def test_the_cron_line_repeats_an_old_analysis_but_no_fresh_one(acme, nightly, api, cron):
    record_old_analysis(acme, nightly, days_since_push=1)
    assert (cron().status, cron().status) == (0, 0)
    assert sent(nightly.folder) == WINDOWS


@pytest.mark.parametrize(("days", "windows"), [(91, WINDOWS), (93, [])])
def test_the_cron_line_repeats_an_analysis_only_while_a_window_can_hold_a_commit(
    acme, nightly, api, cron, days, windows
):
    record_old_analysis(acme, nightly, days_since_push=days)
    assert cron().status == 0
    assert sent(nightly.folder) == windows


@pytest.mark.parametrize(
    ("fault", "message", "windows"),
    [
        ("login", "not logged in", []),
        ("push 30", "a push to Iris's server failed", [90, 60, 15, 7]),
        ("other server", "confirmed 0 windows", []),
        ("crash", "Iris failed", []),
        ("gh pr list", "gh cannot read the pull requests", []),
        ("gh pr list --repo acme/api --state merged", "(HTTP 403)), so Iris was stopped", []),
        ("gh api graphql", "(HTTP 403)), so Iris was stopped", []),
    ],
)
def test_a_repository_stays_pending_unless_iris_sent_everything(
    nightly, api, run_iris, fault, message, windows
):
    reads = {CALLS["list"]: "list", CALLS["graphql"]: "graphql"}.get(fault)
    assert message in run_iris(FAULT=fault, READS=reads).stderr
    assert list(nightly.pending()) == ["api"]
    assert sent(nightly.folder) == windows


def test_a_repository_with_no_recent_commit_is_done_for_iris(nightly, run_iris):
    nightly.add("api")
    assert run_iris().status == 0
    assert nightly.pending() == {} and sent(nightly.folder) == []


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--clone"], "needs --pass-token"),
        (["--pass-token", "--mirrors=mirrors"], "with --clone"),
        (["--pass-token"], "with --clone"),
    ],
)
def test_the_script_for_iris_names_a_missing_flag(nightly, api, run_iris, flags, advice):
    repos.git(nightly.folder, "init")  # The job's own folder must not be taken for the clone.
    result = run_iris(flags)
    assert result.status == 1 and advice in result.stderr
    assert sent(nightly.folder) == []


def test_iris_does_not_update_itself_or_show_its_token(tmp_path, by_hand):
    result = by_hand()
    assert result.status == 0 and "iris_1234567" not in result.stdout + result.stderr
    assert not (tmp_path / "updated").exists()


def test_a_kill_while_iris_hangs_leaves_no_report_and_loses_no_change(nightly, api, programs):
    env = {**programs, "FAULT": "hang"}
    run = nightly.snapshot().start("--clone", "--pass-token", "--", IRIS_SH, env=env)
    nightly.wait_until_started("api")
    run.process.kill()
    run.finish()
    assert list(nightly.tmp.iterdir()) == []
    assert list(nightly.pending()) == ["api"]


def test_no_program_of_the_clone_runs_even_with_a_dot_in_the_path(
    nightly, api, work, programs, run_iris
):
    program = f"#!/bin/sh\n: > {shlex.quote(str(nightly.folder / 'ran'))}\n"
    names = ["iris", "gh", "git", "python3", "sh", "readlink", "mkdir", "no-sleep"]
    commit_in(work, dict.fromkeys(names, program))
    fault = fault_in("check", "has_waited || refuse 502") | {"READS": "list"}
    assert run_iris(PATH=f".:{programs['PATH']}", **fault).status == 0
    assert not (nightly.folder / "ran").exists() and sent(nightly.folder) == WINDOWS


@pytest.mark.parametrize("fault", ["every push", "crash", "login"])
def test_a_file_name_cannot_pass_for_the_confirmation_of_a_window(work, by_hand, fault):
    commit_in(work, {".claude/a\nNo commits found": "a"})
    result = by_hand(FAULT=fault)
    assert result.status == 1 and "iris.sh: " in result.stderr


@pytest.mark.parametrize(
    ("file", "message"), [("a", "a <<<SEP>>>"), ("a", "a\n\n<<<COMMIT>>>"), ("<<<SEP>>>", "a")]
)
def test_iris_never_gets_a_commit_with_its_separators(tmp_path, work, by_hand, file, message):
    commit_in(work, {file: "changed"}, message)
    commit_in(work, {"b": "b"})
    result = by_hand()
    assert result.status == 1 and "cannot read safely" in result.stderr
    assert sent(tmp_path) == []


@pytest.mark.parametrize(
    ("read", "mishap", "message", "seconds"),
    [
        ("login", "refuse 403", "an author's login (gh: Refused (HTTP 403))", []),
        ("login", "refuse 404", "an author's login (gh: Refused (HTTP 404))", []),
        ("name", "refuse 502", "an author's name (gh: Refused (HTTP 502))", REPEATS),
        ("name", "kill -9 $$", "an author's name (gh ended with status -9)", REPEATS),
        ("graphql", "echo '<html>'; exit", "the pull requests (the reply is not JSON)", REPEATS),
        ("graphql", """echo '{"data":null}'; exit""", "(the reply is incomplete)", REPEATS),
        ("commits", "say 'invalid character <'", "of commits (the reply is not JSON)", REPEATS),
    ],
)
def test_nothing_is_sent_after_a_failed_read(
    nightly, api, run_iris, read, mishap, message, seconds
):
    result = run_iris(**fault_in(read, mishap))
    assert result.status == 1 and f"{message}, so Iris was stopped" in result.stderr
    assert sent(nightly.folder) == [] and list(nightly.pending()) == ["api"]
    assert waits(nightly.folder) == seconds and "needs --pass-token" not in result.stderr


@pytest.mark.parametrize(
    ("read", "kind"),
    [
        ("check", iris_gh.PULL_REQUESTS),
        ("login", iris_gh.AUTHOR_LOGIN),
        ("name", iris_gh.AUTHOR_NAME),
    ],
)
def test_nothing_is_sent_after_a_read_that_hangs(tmp_path, by_hand, read, kind):
    limits = {kind.variable: 0.01, f"{kind.variable}_PATIENT": 0.01}
    result = by_hand(**fault_in(read, HANG), **limits)
    assert f"gh cannot read {kind.subject} (no answer within 0.01 s), so" in result.stderr
    assert result.status == 1 and sent(tmp_path) == []


def test_each_lookup_ends_before_iris_would_give_up_on_it():
    assert iris_gh.COMMIT_LIST.seconds < 30 and iris_gh.AUTHOR_LOGIN.seconds < 10
    assert iris_gh.AUTHOR_NAME.seconds < 5 and iris_gh.OWN_LOGIN.seconds < 5


# Iris kills only the process that it has started, and the real gh lives on.
GIVE_UP = "has_waited || { kill -9 $PPID; exec sleep 600; }"


@pytest.mark.parametrize("reads", ["name own", "name"], ids=["gh follows", "only git follows"])
def test_nothing_is_sent_if_iris_gives_up_on_a_read_first(tmp_path, by_hand, reads):
    result = by_hand(**fault_in("name", f"{GIVE_UP}; refuse 502") | {"READS": reads})
    assert result.status == 1 and "gh was killed before it had answered" in result.stderr
    assert sent(tmp_path) == []


@pytest.mark.parametrize(
    ("read", "mishap"),
    [
        ("check", "has_waited || refuse 502"),
        ("graphql", "has_waited || say 'unexpected EOF'"),
        ("name", GIVE_UP),
    ],
)
def test_everything_is_sent_once_after_a_read_that_fails_once(tmp_path, by_hand, read, mishap):
    assert by_hand(**fault_in(read, mishap)).status == 0
    assert sent(tmp_path) == WINDOWS and waits(tmp_path) == [3]


def test_a_slow_reply_is_read_again_with_more_time_and_no_other_read_is(tmp_path, by_hand):
    env = fault_in("name", f"has_waited || {{ {HANG}; }}") | {"READS": "list name"}
    assert by_hand(**env, **{iris_gh.AUTHOR_NAME.variable: 0.01}).status == 0
    assert sent(tmp_path) == WINDOWS and lines_of(tmp_path / "authors") == ["The name on GitHub"]
    assert lines_of(tmp_path / "calls").count(CALLS["list"].removeprefix("gh ")) == 1


def test_the_job_gives_up_if_one_read_after_another_fails(tmp_path, by_hand):
    mishap = '[ -e "seen-${2#*/}" ] || { : > "seen-${2#*/}"; refuse 502; }'
    result = by_hand(**fault_in("name", mishap), OTHER_AUTHORS="b c", IRIS_SH_MOST_STARTS=2)
    assert result.status == 1 and "2 reads have failed, so the job gave up" in result.stderr
    assert sent(tmp_path) == [] and waits(tmp_path) == [3]


@pytest.mark.parametrize(
    ("read", "resource", "reset", "seconds"),
    [("check", "graphql", 900, 905), ("name", "core", -9, 5)],
)
def test_a_near_reset_of_the_quota_is_waited_for(tmp_path, by_hand, read, resource, reset, seconds):
    fault = fault_in(read, f"has_waited || {OUT_OF_QUOTA}")
    assert by_hand(**fault, QUOTA=quota(resource, reset)).status == 0
    assert sent(tmp_path) == WINDOWS and waits(tmp_path) == [seconds]


@pytest.mark.parametrize(("read", "resource"), [("check", "graphql"), ("login", "core")])
def test_a_far_reset_of_the_quota_is_named_and_the_token_is_not_blamed(
    tmp_path, by_hand, read, resource
):
    result = by_hand(**fault_in(read, OUT_OF_QUOTA), QUOTA=quota(resource, 901))
    assert result.status == 1 and "used up until 2001-09-09 02:01:41 UTC" in result.stderr
    assert "token" not in result.stderr and sent(tmp_path) == [] and waits(tmp_path) == []


@pytest.mark.parametrize(
    ("mishap", "reply"), [(OUT_OF_QUOTA, "<html>"), ("refuse 429", quota("core", 3000))]
)
def test_a_rate_limit_with_no_known_end_gets_longer_waits(tmp_path, by_hand, mishap, reply):
    result = by_hand(**fault_in("check", mishap), QUOTA=reply)
    assert result.status == 1 and "Lower --jobs" in result.stderr
    assert "token" not in result.stderr and waits(tmp_path) == [60, 120, 240]


def test_variables_that_change_what_gh_prints_do_no_harm(tmp_path, by_hand):
    variables = {"CLICOLOR_FORCE": 1, "GH_FORCE_TTY": 80, "GH_DEBUG": "api", "DEBUG": 1}
    result = by_hand(**fault_in("name", "has_waited || refuse 502"), **variables)
    assert result.status == 0 and "name (gh: Refused (HTTP 502))" in result.stderr
    assert lines_of(tmp_path / "authors") == ["The name on GitHub"] and sent(tmp_path) == WINDOWS


def test_iris_1_7_0_reads_no_commits_after_its_first_push(tmp_path, by_hand):
    fault = fault_in("commits", '[ ! -e "$START_DIR/sent" ] || refuse 502')
    assert by_hand(**fault, VERSION="echo Iris v1.7.0", LOOKUPS=5).status == 0
    assert sent(tmp_path) == WINDOWS and lines_of(tmp_path / "logins") == ["login"] * 5
    first = "api repos/acme/api/commits?since=90&per_page=100 --paginate -q x"
    assert lines_of(tmp_path / "calls")[1:] == [first]


@pytest.mark.parametrize(
    ("version", "message"),
    [
        ("echo Iris v1.6.0", "not known (Iris v1.6.0)"),
        ("echo Iris v1.7.0rc1", "Install 1.5.0 or 1.7.0"),
        ("echo No module named iris; exit 1", "`iris --version` failed (No module named iris)"),
    ],
)
def test_an_unknown_version_of_iris_is_refused(tmp_path, by_hand, version, message):
    result = by_hand(VERSION=version)
    assert result.status == 1 and message in result.stderr and sent(tmp_path) == []


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"FAULT": "push 30"}, "a push to Iris's server failed (HTTP 500)"),
        ({"FAULT": "crash"}, "Iris failed with status 1 (ConnectionResetError)"),
        (fault_in("check", r"printf 'a\nHTTP 401\n' >&2; exit 1"), "requests (a HTTP 401)"),
        ({"clone": "/"}, "there is no clone"),
    ],
)
def test_the_cause_of_a_failure_is_one_line_in_the_reason_file(tmp_path, by_hand, env, cause):
    result = by_hand(REASON_FILE=tmp_path / "reason", **env)
    (line,) = lines_of(tmp_path / "reason")
    assert cause in line and len(line) <= 200
    assert (result.status, result.stderr) == (1, f"iris.sh: {line}\n")


def test_a_job_that_succeeds_gives_no_reason(tmp_path, by_hand):
    fault = fault_in("check", "has_waited || refuse 502")
    assert by_hand(REASON_FILE=tmp_path / "reason", **fault).status == 0
    assert not (tmp_path / "reason").exists()


def test_a_relative_reason_file_is_found_from_where_the_script_started(tmp_path, by_hand):
    assert by_hand(REASON_FILE=f"../../{tmp_path.name}/reason", FAULT="login").status == 1
    assert "not logged in" in (tmp_path / "reason").read_text()


@pytest.mark.parametrize(
    ("env", "cause"), [({"FAULT": "login"}, "not logged in"), ({"clone": "/"}, "no clone")]
)
def test_a_reason_file_that_cannot_be_written_hides_no_cause(tmp_path, by_hand, env, cause):
    result = by_hand(REASON_FILE=tmp_path / "missing" / "reason", **env)
    assert result.status == 1 and cause in result.stderr


def test_a_deleted_account_is_no_failure_and_is_looked_up_once(tmp_path, by_hand):
    assert by_hand(**fault_in("name", "refuse 404"), LOOKUPS=5).status == 0
    assert sent(tmp_path) == WINDOWS
    assert lines_of(tmp_path / "authors") == ["the name in git"] * 5
    assert lines_of(tmp_path / "calls").count("api users/login -q .name") == 1


def test_a_hang_in_the_lookup_of_the_tokens_own_login_is_no_failure(tmp_path, by_hand):
    assert by_hand(**fault_in("own", HANG), **{iris_gh.OWN_LOGIN.variable: 0.01}).status == 0
    assert sent(tmp_path) == WINDOWS and waits(tmp_path) == []


def test_each_job_looks_an_author_up_once_and_leaves_nothing_in_the_home(tmp_path, by_hand):
    home = tmp_path / "home"
    home.mkdir()
    env = {"HOME": home, "EMAIL": "a+b c#@example.invalid", "READS": "login name own"}
    assert [by_hand(**env, LOOKUPS=5).status for _night in range(2)] == [0, 0]
    lookups = [call for call in lines_of(tmp_path / "calls") if " -q " in call]
    of_one_job = [
        "api repos/acme/api/commits?author=a+b%20c%23@example.invalid&per_page=1 -q x",
        "api users/login -q .name",
        "api user -q .login",
    ]
    assert lookups == of_one_job * 2
    assert lines_of(tmp_path / "authors") == ["The name on GitHub"] * 10
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("name", ["2048", "true", "null"])
def test_a_name_that_looks_like_json_is_sent_to_github_as_text(tmp_path, by_hand, name):
    assert by_hand(REPOSITORY=name, READS="graphql").status == 0 and sent(tmp_path) == WINDOWS
    query = f"api graphql -f query=q -f owner=acme -f name={name}"
    assert query in lines_of(tmp_path / "calls")


@pytest.mark.parametrize("gh_host", [None, "127.0.0.1:9"])
def test_authors_are_looked_up_on_the_clones_own_server(nightly, api, run_iris, gh_host):
    mishap = 'echo "$GH_HOST $GH_ENTERPRISE_TOKEN" > "$START_DIR/login"'
    assert run_iris(GH_HOST=gh_host, **fault_in("graphql", mishap)).status == 0
    host = nightly.acme.url.removeprefix("http://")
    assert lines_of(nightly.folder / "login") == [f"{host} {TOKEN}"]


@pytest.mark.parametrize(
    ("number", "env"),
    [
        (signal.SIGHUP, fault_in("graphql", HANG)),
        (signal.SIGINT, fault_in("graphql", HANG)),
        (signal.SIGTERM, fault_in("graphql", HANG)),
        (signal.SIGTERM, fault_in("check", HANG)),
        (signal.SIGTERM, fault_in("check", "refuse 502") | {"WHILE_WAITING": HANG}),
    ],
)
def test_a_signal_to_the_script_alone_ends_iris_and_gh(nightly, start_by_hand, number, env):
    before = set((nightly.folder / "work").rglob("*"))
    run = start_by_hand(**env)
    nightly.wait_until_started("api")
    run.process.send_signal(number)
    assert run.finish().status == 128 + number and sent(nightly.folder) == []
    assert set((nightly.folder / "work").rglob("*")) == before


SIGNAL_DURING_A_START = """
import os, signal, subprocess, sys
import iris_gh, iris_job

class SignalledPopen(subprocess.Popen):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        print(self.pid, flush=True)
        signal.raise_signal(signal.SIGTERM)

subprocess.Popen = SignalledPopen
signal.signal(signal.SIGTERM, iris_job.exit_on_signal)
environment = {"PATH": "unused:" + os.environ["PATH"]}
"""


@pytest.mark.parametrize(
    "start",
    [
        "iris_job.run(iris_job.Job('.', '.', environment), ['sleep', '600'])",
        "iris_gh.Gh('sleep', '.', environment, is_patient=True).run(['600'], 600)",
    ],
)
def test_a_signal_while_a_program_is_being_started_ends_that_program(start):
    command = [sys.executable, "-B", "-c", SIGNAL_DURING_A_START + start]
    result = subprocess.run(command, cwd=IRIS_SH.parent, capture_output=True, timeout=60)
    assert result.returncode == 128 + signal.SIGTERM, result.stderr
    with pytest.raises(ProcessLookupError):
        os.kill(int(result.stdout), signal.SIGKILL)


def test_the_failure_of_one_run_does_not_disturb_another_in_the_same_clone(nightly, start_by_hand):
    waiting = start_by_hand(**fault_in("graphql", WAIT))
    nightly.wait_until_started("api")
    assert start_by_hand(**fault_in("graphql")).finish().status == 1
    nightly.let_go()
    assert waiting.finish().status == 0 and sent(nightly.folder) == WINDOWS


def test_a_link_to_the_script_works_and_a_lone_copy_says_what_is_missing(nightly, start_by_hand):
    (nightly.folder / "link").symlink_to(IRIS_SH)
    assert start_by_hand(nightly.folder / "link").finish().status == 0
    copy = start_by_hand(shutil.copy(IRIS_SH, nightly.folder)).finish()
    assert copy.status == 1 and "Copy both from examples/" in copy.stderr


def test_iris_is_not_started_where_it_would_get_the_real_gh(nightly, start_by_hand):
    clone = (nightly.folder / "work").rename(nightly.folder / "a:b")
    result = start_by_hand(clone=clone).finish()
    assert result.status == 1 and "no colon in its path" in result.stderr
    assert sent(nightly.folder) == []


def test_no_module_of_the_clone_is_imported_even_with_a_dot_in_pythonpath(nightly, start_by_hand):
    for name in ("json", "sitecustomize", "iris_gh"):
        module = f"open({str(nightly.folder / 'ran')!r}, 'w')"
        (nightly.folder / "work" / f"{name}.py").write_text(module)
    # The other program starts in the clone, as git's own helpers do. PYTHONSAFEPATH keeps its
    # current folder out of the search, so that only PYTHONPATH could lead there.
    env = {"PYTHONPATH": ".::..:../..", "PYTHONSAFEPATH": 1, "OTHER_PROGRAM": sys.executable}
    assert start_by_hand(READS="list", **env).finish().status == 0
    assert not (nightly.folder / "ran").exists() and sent(nightly.folder) == WINDOWS


def test_the_names_to_delete_in_iris_are_those_that_no_repository_has_now(acme, nightly, jq):
    def names_to_delete(budget="1h"):
        nightly.night("--baseline=baseline.jsonl", "--logs=logs", "--budget", budget, script="true")
        line = blocks_under("Iris", "docs/recipes.md")[1]
        return acme.start(program=["sh", "-c", line], cwd=nightly.folder).finish().stdout.split()

    acme.fill(4)
    assert names_to_delete() == []
    (nightly.folder / "logs/runs.jsonl").write_text('{"type":"job","repos')  # Rotated and torn.
    acme.rename("r0", "zero")
    acme.rename("r1", "one")
    del acme.repos["r2"]
    nightly.add("r1")
    assert names_to_delete() == ["r0", "r2"]
    nightly.add("r2")
    assert names_to_delete(budget="0") == ["r0"]
