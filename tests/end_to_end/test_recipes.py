"""The recipes work as docs/recipes.md prints them, and so does examples/iris.sh."""

import re
import shlex

import pytest
import yaml

from tests.support.acme import program_in
from tests.support.docs import blocks_under
from tests.support.harness import ROOT
from tests.support.standin import repos
from tests.support.standin.github import TOKEN

PAGE = (ROOT / "docs" / "recipes.md").read_text()
IRIS_SH = ROOT / "examples" / "iris.sh"
WINDOWS = [90, 60, 30, 15, 7]

# It prints what Iris 1.5.0 prints, and like Iris it exits with 0 after most failures. The file
# `sent` takes the place of its server, and FAULT says what goes wrong.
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
gh pr list --repo "acme/$REPOSITORY" --state merged > /dev/null 2>&1
gh api graphql > /dev/null 2>&1
gh api user > /dev/null 2>&1
for days in 90 60 30 15 7; do
  if [ -z "$(git -C "$1" log --since="$days.days" --format=%H)" ]; then
    echo "No commits found in the specified window. Nothing to analyze."
    continue
  fi
  for file in "$1"/.claude/*; do
    if [ -f "$file" ]; then printf 'Priming docs detected: %s\n' "${file#"$1"/}"; fi
  done
  if [ "$FAULT" = login ]; then continue; fi
  printf '\nPushing to http://127.0.0.1:9... '
  case $FAULT in
    "push $days" | "every push") printf '\n[ERROR] Push failed\n' >&2 ;;
    "other server") echo "done. (run: ?)" ;;
    crash) printf '\nConnectionResetError\n' >&2; [ "$days" != 7 ] || exit 1 ;;
    *) echo "$REPOSITORY $days" >> "$START_DIR/sent"; echo "done. (run: 14b5a6ff)" ;;
  esac
done
"""
# An App's token is always refused `api user`.
GH = f"""
[ "$GH_TOKEN" = {TOKEN} ] || exit 4
case "gh $*" in "gh api user" | ${{FAULT:-none}}*) echo "gh: HTTP 403" >&2; exit 1 ;; esac
echo '[]'
"""


def block_under(heading, language="sh"):
    return blocks_under(heading, "docs/recipes.md", language)[0]


class History:
    """Makes commits with today's date in the repository `api`, and publishes them."""

    def __init__(self, nightly):
        self._acme, self._work = nightly.acme, nightly.folder / "work"
        self.id = nightly.add("api").id
        repos.git("/", "clone", self._acme.repos["api"].path, self._work)

    def git(self, *arguments):
        author = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
        return repos.git(self._work, *author, *arguments).decode()

    def commit(self, files, message="a change"):
        for name, text in files.items():
            (self._work / name).parent.mkdir(exist_ok=True)
            (self._work / name).write_text(text)
            (self._work / name).chmod(0o755)
        self.git("add", "--all")
        self.git("commit", "--message", message)
        self._acme.git("api", "fetch", self._work, "+refs/heads/*:refs/heads/*")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def history(nightly):
    return History(nightly)


@pytest.fixture
def programs(tmp_path):
    program_in(tmp_path, "gh", GH)
    return program_in(tmp_path, "iris", IRIS)


@pytest.fixture
def run_iris(nightly, programs):
    def run(flags=("--clone", "--pass-token"), **env):
        return nightly.night(*flags, "--", IRIS_SH, env=programs | env)

    return run


@pytest.fixture
def cron(acme, tmp_path, programs):
    def run(**env):
        line = block_under("Iris", "crontab").partition(" * * * ")[2]
        line = line.replace("/srv/metrics", str(tmp_path)).replace("/srv/iris-batch", str(ROOT))
        env = {**programs, "GH_TOKEN": None, **env}
        return acme.start(program=["sh", "-c", line], cwd=tmp_path, env=env).finish()

    (tmp_path / "token.env").write_text(f"export GH_TOKEN={TOKEN}\n")
    return run


def sent(folder):
    """Returns the windows that have reached Iris's server."""
    lines = (folder / "sent").read_text().splitlines() if (folder / "sent").exists() else []
    return [int(line.removeprefix("api ")) for line in lines]


def test_the_cron_line_mails_a_failed_push_and_repeats_it_silently(tmp_path, history, cron):
    history.commit({"a": "a"})
    bad = cron(FAULT="every push")
    assert bad.status == 1 and "logs/api.log" in bad.stderr
    good = cron()
    assert (good.status, good.stdout, good.stderr) == (0, "", "")
    assert sent(tmp_path) == WINDOWS


def test_the_cron_line_repeats_an_old_analysis_but_no_fresh_one(nightly, history, cron):
    history.commit({"a": "a"})
    assert nightly.night(script="true").status == 0  # Its snapshot has a date long ago.
    nightly.baseline.rename(nightly.folder / "baseline.jsonl")
    assert (cron().status, cron().status) == (0, 0)
    assert sent(nightly.folder) == WINDOWS


def test_the_changes_to_the_workflow_fit_its_steps(nightly, history, programs):
    workflow = yaml.safe_load((ROOT / "examples" / "analysis.yml").read_text())
    steps = {step["name"]: step for step in workflow["jobs"]["analyze"]["steps"]}
    mint, find, analyze = (steps[name] for name in re.findall(r'^\| "(.*?)" \|', PAGE, re.M))
    assert "permission-contents" in mint["with"] and "iris-batch recover" in find["run"]
    assert "--clone" in analyze["run"] and "COMMAND" in analyze["env"]

    (checkout,) = (step["with"]["path"] for step in steps.values() if "ref" in step.get("with", ()))
    (nightly.folder / checkout).symlink_to(ROOT)
    history.commit({"a": "a"})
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
        ("gh pr list --repo acme/api --state merged", "metrics are missing", WINDOWS),
        ("gh api graphql", "metrics are missing", WINDOWS),
    ],
)
def test_a_repository_stays_pending_unless_iris_sent_everything(
    nightly, history, run_iris, fault, message, windows
):
    history.commit({"a": "a"})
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
def test_the_script_for_iris_names_a_missing_flag(nightly, history, run_iris, flags, advice):
    history.commit({"a": "a"})
    repos.git(nightly.folder, "init")  # The job's own folder must not be taken for the clone.
    result = run_iris(flags)
    assert result.status == 1 and advice in result.stderr
    assert sent(nightly.folder) == []


def test_iris_does_not_update_itself_or_show_its_token(nightly, history, run_iris):
    history.commit({"a": "a"})
    result = run_iris()
    assert result.status == 0 and "iris_1234567" not in result.stdout + result.stderr
    assert not (nightly.folder / "updated").exists()


def test_a_kill_while_iris_hangs_leaves_no_report_and_loses_no_change(nightly, history, programs):
    history.commit({"a": "a"})
    env = {**programs, "FAULT": "hang"}
    run = nightly.snapshot().start("--clone", "--pass-token", "--", IRIS_SH, env=env)
    nightly.wait_until_started("api")
    run.process.kill()
    run.finish()
    assert list(nightly.tmp.iterdir()) == []
    assert list(nightly.pending()) == ["api"]


def test_no_program_of_the_clone_runs_even_with_a_dot_in_the_path(
    nightly, history, programs, run_iris
):
    program = f"#!/bin/sh\n: > {shlex.quote(str(nightly.folder / 'ran'))}\n"
    history.commit(dict.fromkeys(["iris", "gh", "git", "mkdir", "grep", "tee"], program))
    assert run_iris(PATH=f".:{programs['PATH']}").status == 0
    assert not (nightly.folder / "ran").exists() and sent(nightly.folder) == WINDOWS


@pytest.mark.parametrize("fault", ["every push", "crash", "login"])
def test_a_file_name_cannot_pass_for_the_confirmation_of_a_window(history, run_iris, fault):
    history.commit({".claude/a\nNo commits found": "a"})
    result = run_iris(FAULT=fault)
    assert result.status == 1 and "iris.sh: " in result.stderr


@pytest.mark.parametrize(
    ("file", "message"), [("a", "a <<<SEP>>>"), ("a", "a\n\n<<<COMMIT>>>"), ("<<<SEP>>>", "a")]
)
def test_iris_never_gets_a_commit_with_its_separators(nightly, history, run_iris, file, message):
    history.commit({file: "a"}, message)
    history.commit({"b": "b"})
    result = run_iris()
    assert result.status == 1 and "cannot read safely" in result.stderr
    assert sent(nightly.folder) == []


@pytest.fixture(params=["--clone", "--mirrors=mirrors"])
def scan(request, nightly, history):
    """Runs the scan of new commits, and returns what it has added to the result."""

    def run():
        result = nightly.folder / "results" / history.id
        before = result.read_text() if result.exists() else ""
        assert nightly.night(request.param, script=block_under("Only the new commits")).status == 0
        return result.read_text().removeprefix(before)

    return run


def commits_in(patches):
    return re.findall(r"^commit (\w+)", patches, re.M)


def test_the_scan_lists_each_commit_once_and_survives_a_force_push(history, scan):
    first = history.git("rev-parse", "HEAD")
    assert commits_in(scan()) == [first]
    second = history.commit({"a": "a"})
    assert commits_in(scan()) == [second]
    history.git("reset", "--hard", first)
    forced = history.commit({"b": "b"})
    assert forced in commits_in(scan())


def test_the_scan_finds_a_line_that_only_a_merge_adds(history, scan):
    history.git("switch", "--create", "topic")
    history.commit({"a": "a"})
    history.git("switch", "main")
    history.commit({"b": "b"})
    scan()
    history.git("merge", "--no-commit", "topic")
    merge = history.commit({"c": "password\n"})
    patches = scan()
    assert commits_in(patches) == [merge] and "\n+password\n" in patches


def test_the_scan_finds_lines_in_files_that_git_takes_for_binary(history, scan):
    history.commit({".gitattributes": "a -diff\n", "a": "password a\n", "b": "\0\npassword b\n"})
    assert re.findall(r"^\+(password .)$", scan(), re.M) == ["password a", "password b"]


def test_a_clone_cannot_hide_a_line_behind_one_of_the_users_text_filters(nightly, history):
    history.commit({".gitattributes": "a diff=hide\n", "a": "password\n"})
    (nightly.folder / ".gitconfig").write_text('[diff "hide"]\ntextconv = true\n')
    script = block_under("Only the new commits")
    assert nightly.night("--clone", script=script, env={"HOME": nightly.folder}).status == 0
    assert "\n+password\n" in (nightly.folder / "results" / history.id).read_text()
