"""examples/iris.sh lets Iris send whole results or none, and its recipe works as printed."""

import re
import shlex
import shutil
import signal
import sys

import pytest
import yaml

from examples import iris_gh
from tests.support.acme import program_in
from tests.support.docs import blocks_under
from tests.support.harness import ROOT
from tests.support.nightly import HANG, WAIT
from tests.support.standin import repos
from tests.support.standin.github import TOKEN

PAGE = (ROOT / "docs" / "recipes.md").read_text()
IRIS_SH = ROOT / "examples" / "iris.sh"
WINDOWS = [90, 60, 30, 15, 7]

# It prints what Iris 1.5.0 prints, and like Iris it exits with 0 after most failures. The file
# `sent` takes the place of its server, and FAULT says what goes wrong. It looks up an author only
# if EMAIL is set, which keeps the other tests quick.
IRIS = r"""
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
gh pr list --repo "acme/$REPOSITORY" --state merged > /dev/null 2>&1
gh api graphql -f query=q -F owner=acme -F "name=$REPOSITORY" > /dev/null 2>&1
for days in 90 60 30 15 7; do
  if [ -z "$(git -C "$1" log --since="$days.days" --format=%H)" ]; then
    echo "No commits found in the specified window. Nothing to analyze."
    continue
  fi
  for file in "$1"/.claude/*; do
    if [ -f "$file" ]; then printf 'Priming docs detected: %s\n' "${file#"$1"/}"; fi
  done
  if [ "$FAULT" = login ]; then continue; fi
  if [ -n "$EMAIL" ]; then
    login=$(gh api "repos/acme/api/commits?author=$EMAIL&per_page=1" -q x 2> /dev/null)
    name=$(gh api "users/$login" -q .name 2> /dev/null)
    if [ -z "$KNOWS_OWN_LOGIN" ]; then gh api user -q .login > /dev/null 2>&1; fi
    echo "${name:-the name in git}" >> "$START_DIR/authors"
  fi
  git -C "$1" remote get-url origin > /dev/null
  printf '\nPushing to http://127.0.0.1:9... '
  case $FAULT in
    "push $days" | "every push") printf '\n[ERROR] Push failed\n' >&2 ;;
    "other server") echo "done. (run: ?)" ;;
    crash) printf '\nConnectionResetError\n' >&2; [ "$days" != 7 ] || exit 1 ;;
    *) echo "$REPOSITORY $days" >> "$START_DIR/sent"; echo "done. (run: 14b5a6ff)" ;;
  esac
done
"""
# The calls that begin with FAULT run MISHAP. An App's token is always refused `api user`.
GH = f"""
[ "$GH_TOKEN" = {TOKEN} ] || exit 4
echo "$*" >> "$START_DIR/calls"
refuse() {{ echo "gh: Refused (HTTP $1)" >&2; exit 1; }}
case "gh $*" in ${{FAULT:-none}}*) eval "${{MISHAP:-refuse 403}}" ;; esac
case "$*" in
  "api user "*) refuse 403 ;;
  "api users/"*) echo "The name on GitHub" ;;
  "api repos/"*) echo login ;;
  *) echo '[]' ;;
esac
"""
AUTHOR = {"EMAIL": "a@example.invalid"}
KINDS = [iris_gh.PULL_REQUESTS, iris_gh.AUTHOR_LOGIN, iris_gh.AUTHOR_NAME, iris_gh.OWN_LOGIN]


@pytest.fixture
def commit(nightly):
    """Adds the repository `api`, and returns a function that pushes a commit with today's date."""

    def push(files, message="a change"):
        for name, text in files.items():
            (work / name).parent.mkdir(exist_ok=True)
            (work / name).write_text(text)
            (work / name).chmod(0o755)
        author = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
        repos.git(work, "add", "--all")
        repos.git(work, *author, "commit", "--message", message)
        repos.git(work, "push")

    work = nightly.folder / "work"
    repos.git("/", "clone", nightly.add("api").path, work)
    return push


@pytest.fixture
def programs(tmp_path):
    program_in(tmp_path, "gh", GH)
    # No test may depend on the speed of the machine.
    limits = {kind.variable: 600 for kind in KINDS}
    return program_in(tmp_path, "iris", IRIS) | limits


@pytest.fixture
def run_iris(nightly, programs):
    def run(flags=("--clone", "--pass-token"), **env):
        return nightly.night(*flags, "--", IRIS_SH, env=programs | env)

    return run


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


def test_the_cron_line_mails_a_failed_push_and_repeats_it_silently(tmp_path, commit, cron):
    commit({"a": "a"})
    bad = cron(FAULT="every push")
    assert bad.status == 1 and "logs/api.log" in bad.stderr
    good = cron()
    assert (good.status, good.stdout, good.stderr) == (0, "", "")
    assert sent(tmp_path) == WINDOWS


def test_the_cron_line_repeats_an_old_analysis_but_no_fresh_one(nightly, commit, cron):
    commit({"a": "a"})
    assert nightly.night(script="true").status == 0  # Its snapshot has a date long ago.
    nightly.baseline.rename(nightly.folder / "baseline.jsonl")
    assert (cron().status, cron().status) == (0, 0)
    assert sent(nightly.folder) == WINDOWS


def test_the_changes_to_the_workflow_fit_its_steps(nightly, commit, programs):
    workflow = yaml.safe_load((ROOT / "examples" / "analysis.yml").read_text())
    steps = {step["name"]: step for step in workflow["jobs"]["analyze"]["steps"]}
    mint, find, analyze = (steps[name] for name in re.findall(r'^\| "(.*?)" \|', PAGE, re.M))
    assert "permission-contents" in mint["with"] and "iris-batch recover" in find["run"]
    assert "--clone" in analyze["run"] and "COMMAND" in analyze["env"]

    (checkout,) = (step["with"]["path"] for step in steps.values() if "ref" in step.get("with", ()))
    (nightly.folder / checkout).symlink_to(ROOT)
    commit({"a": "a"})
    command = re.search("Set `COMMAND` to `(.*?)`", PAGE)[1]
    env = {**programs, "GITHUB_WORKSPACE": nightly.folder}
    assert nightly.night("--clone", "--pass-token", script=command, env=env).status == 0
    assert sent(nightly.folder) == WINDOWS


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
    nightly, commit, run_iris, fault, message, windows
):
    commit({"a": "a"})
    assert message in run_iris(FAULT=fault).stderr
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
def test_the_script_for_iris_names_a_missing_flag(nightly, commit, run_iris, flags, advice):
    commit({"a": "a"})
    repos.git(nightly.folder, "init")  # The job's own folder must not be taken for the clone.
    result = run_iris(flags)
    assert result.status == 1 and advice in result.stderr
    assert sent(nightly.folder) == []


def test_iris_does_not_update_itself_or_show_its_token(nightly, commit, run_iris):
    commit({"a": "a"})
    result = run_iris()
    assert result.status == 0 and "iris_1234567" not in result.stdout + result.stderr
    assert not (nightly.folder / "updated").exists()


def test_a_kill_while_iris_hangs_leaves_no_report_and_loses_no_change(nightly, commit, programs):
    commit({"a": "a"})
    env = {**programs, "FAULT": "hang"}
    run = nightly.snapshot().start("--clone", "--pass-token", "--", IRIS_SH, env=env)
    nightly.wait_until_started("api")
    run.process.kill()
    run.finish()
    assert list(nightly.tmp.iterdir()) == []
    assert list(nightly.pending()) == ["api"]


def test_no_program_of_the_clone_runs_even_with_a_dot_in_the_path(
    nightly, commit, programs, run_iris
):
    program = f"#!/bin/sh\n: > {shlex.quote(str(nightly.folder / 'ran'))}\n"
    commit(dict.fromkeys(["iris", "gh", "git", "python3", "sh", "readlink", "mkdir"], program))
    assert run_iris(PATH=f".:{programs['PATH']}").status == 0
    assert not (nightly.folder / "ran").exists() and sent(nightly.folder) == WINDOWS


@pytest.mark.parametrize("fault", ["every push", "crash", "login"])
def test_a_file_name_cannot_pass_for_the_confirmation_of_a_window(commit, run_iris, fault):
    commit({".claude/a\nNo commits found": "a"})
    result = run_iris(FAULT=fault)
    assert result.status == 1 and "iris.sh: " in result.stderr


@pytest.mark.parametrize(
    ("file", "message"), [("a", "a <<<SEP>>>"), ("a", "a\n\n<<<COMMIT>>>"), ("<<<SEP>>>", "a")]
)
def test_iris_never_gets_a_commit_with_its_separators(nightly, commit, run_iris, file, message):
    commit({file: "a"}, message)
    commit({"b": "b"})
    result = run_iris()
    assert result.status == 1 and "cannot read safely" in result.stderr
    assert sent(nightly.folder) == []


@pytest.mark.parametrize(
    ("fault", "mishap", "message"),
    [
        ("gh api repos/", "refuse 403", "an author's login (gh: Refused (HTTP 403))"),
        ("gh api repos/", "refuse 404", "an author's login (gh: Refused (HTTP 404))"),
        ("gh api users/", "refuse 502", "an author's name (gh: Refused (HTTP 502))"),
        ("gh api users/", "kill -9 $$", "an author's name (gh ended with status -9)"),
        ("gh api graphql", "echo '<html>'; exit", "the pull requests (the reply is not JSON)"),
        ("gh api graphql", """echo '{"data":null}'; exit""", "(the reply is incomplete)"),
    ],
)
def test_nothing_is_sent_after_a_failed_read(nightly, commit, run_iris, fault, mishap, message):
    commit({"a": "a"})
    result = run_iris(FAULT=fault, MISHAP=mishap, **AUTHOR)
    assert result.status == 1 and message in result.stderr
    assert sent(nightly.folder) == [] and list(nightly.pending()) == ["api"]


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("gh pr list", iris_gh.PULL_REQUESTS),
        ("gh api repos/", iris_gh.AUTHOR_LOGIN),
        ("gh api users/", iris_gh.AUTHOR_NAME),
    ],
)
def test_nothing_is_sent_after_a_read_that_hangs(nightly, commit, run_iris, fault, kind):
    commit({"a": "a"})
    result = run_iris(FAULT=fault, MISHAP=HANG, **AUTHOR, **{kind.variable: 0.1})
    assert f"gh cannot read {kind.subject} (no answer within 0.1 s)" in result.stderr
    assert result.status == 1 and sent(nightly.folder) == []


def test_each_lookup_ends_before_iris_would_give_up_on_it():
    assert iris_gh.AUTHOR_LOGIN.seconds < 10
    assert iris_gh.AUTHOR_NAME.seconds < 5 and iris_gh.OWN_LOGIN.seconds < 5


@pytest.mark.parametrize("knows_own_login", ["", "yes"], ids=["gh follows", "only git follows"])
def test_nothing_is_sent_if_iris_gives_up_on_a_read_first(
    nightly, commit, run_iris, knows_own_login
):
    commit({"a": "a"})
    # Iris kills only the process that it has started, and the real gh lives on.
    mishap = "kill -9 $PPID; exec sleep 600"
    result = run_iris(
        FAULT="gh api users/", MISHAP=mishap, KNOWS_OWN_LOGIN=knows_own_login, **AUTHOR
    )
    assert result.status == 1 and "gh was killed before it had answered" in result.stderr
    assert sent(nightly.folder) == []


def test_a_deleted_account_is_no_failure_and_is_looked_up_once(nightly, commit, run_iris):
    commit({"a": "a"})
    assert run_iris(FAULT="gh api users/", MISHAP="refuse 404", **AUTHOR).status == 0
    assert sent(nightly.folder) == WINDOWS
    assert lines_of(nightly.folder / "authors") == ["the name in git"] * 5
    assert lines_of(nightly.folder / "calls").count("api users/login -q .name") == 1


def test_a_hang_in_the_lookup_of_the_tokens_own_login_is_no_failure(nightly, commit, run_iris):
    commit({"a": "a"})
    limit = {iris_gh.OWN_LOGIN.variable: 0.1}
    assert run_iris(FAULT="gh api user -q", MISHAP=HANG, **AUTHOR, **limit).status == 0
    assert sent(nightly.folder) == WINDOWS


def test_each_job_looks_an_author_up_once_and_leaves_nothing_in_the_home(nightly, commit, run_iris):
    home = nightly.folder / "home"
    home.mkdir()
    for text in ("first night", "second night"):
        commit({"a": text})
        assert run_iris(HOME=home, EMAIL="a+b c#@example.invalid").status == 0
    lookups = [call for call in lines_of(nightly.folder / "calls") if " -q " in call]
    of_one_job = [
        "api repos/acme/api/commits?author=a+b%20c%23@example.invalid&per_page=1 -q x",
        "api users/login -q .name",
        "api user -q .login",
    ]
    assert lookups == of_one_job * 2
    assert lines_of(nightly.folder / "authors") == ["The name on GitHub"] * 10
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("name", ["2048", "true", "null"])
def test_a_name_that_looks_like_json_is_sent_to_github_as_text(nightly, commit, run_iris, name):
    commit({"a": "a"})
    nightly.acme.rename("api", name)
    assert run_iris().status == 0 and sent(nightly.folder) == WINDOWS
    query = f"api graphql -f query=q -f owner=acme -f name={name}"
    assert query in lines_of(nightly.folder / "calls")


@pytest.mark.parametrize("gh_host", [None, "127.0.0.1:9"])
def test_authors_are_looked_up_on_the_clones_own_server(nightly, commit, run_iris, gh_host):
    commit({"a": "a"})
    mishap = 'echo "$GH_HOST $GH_ENTERPRISE_TOKEN" > "$START_DIR/login"'
    assert run_iris(GH_HOST=gh_host, FAULT="gh api graphql", MISHAP=mishap).status == 0
    host = nightly.acme.url.removeprefix("http://")
    assert lines_of(nightly.folder / "login") == [f"{host} {TOKEN}"]


@pytest.fixture
def start_by_hand(nightly, commit, programs):
    """Starts the script without foreach, which would end whatever the script leaves running."""

    def start(script=IRIS_SH, clone=nightly.folder / "work", **env):
        job = {"START_DIR": nightly.folder, "REPOSITORY": "api"}
        job["REPOSITORY_URL"] = nightly.acme.remote("api")
        return nightly.acme.start(program=[script], cwd=clone, env=programs | job | env)

    commit({"a": "a"})
    return start


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_script_alone_ends_iris_and_gh(nightly, start_by_hand, number):
    before = set((nightly.folder / "work").rglob("*"))
    run = start_by_hand(FAULT="gh api graphql", MISHAP=HANG)
    nightly.wait_until_started("api")
    run.process.send_signal(number)
    assert run.finish().status == 128 + number and sent(nightly.folder) == []
    assert set((nightly.folder / "work").rglob("*")) == before


def test_the_failure_of_one_run_does_not_disturb_another_in_the_same_clone(nightly, start_by_hand):
    waiting = start_by_hand(FAULT="gh api graphql", MISHAP=WAIT)
    nightly.wait_until_started("api")
    assert start_by_hand(FAULT="gh api graphql").finish().status == 1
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
    assert start_by_hand(**env).finish().status == 0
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
