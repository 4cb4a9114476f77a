"""The text that `--help` prints below the flags of each command."""

PROGRAM = """\
A snapshot records a digest (a hash) of each repository's branch heads. A
baseline records each repository as you last handled it. `diff` lists the
differences, and `foreach` runs your command for each of them.

examples:
  iris-batch snapshot acme > today.jsonl
  iris-batch diff --baseline baseline.jsonl today.jsonl --format table
  iris-batch foreach --baseline baseline.jsonl today.jsonl --clone \\
    --results results -- ./analyze
  iris-batch status --baseline baseline.jsonl
"""

SNAPSHOT = """\
One run of this command is called a cycle. It lists the repositories, and
prints a digest (a hash of the branch heads) for each one that it can read.

The token comes from the first of these that is available:
  1. GH_TOKEN or GITHUB_TOKEN
  2. GH_ENTERPRISE_TOKEN, for an Enterprise Server
  3. a GitHub App, named in IRIS_WORKER_APP_ID and IRIS_WORKER_APP_KEY_FILE
  4. the login that gh has for the server

A flag overrides the environment, which overrides --config FILE, which
overrides the defaults.

examples:
  iris-batch snapshot acme > today.jsonl
  iris-batch snapshot acme --no-archived --exclude 'sandbox-*' > active.jsonl
  iris-batch snapshot acme --github-url https://git.example.com > today.jsonl

exit status:
  0  the cycle was complete, although some repositories may have failed
  1  the cycle was incomplete, or every read failed
  2  an argument or a setting is wrong
  3  the cycle was complete, with more failures than --max-failures
  129, 130, 143  the cycle was ended by SIGHUP, SIGINT or SIGTERM
  141  stdout was closed
"""

DIFF = """\
Each listed repository is added, changed, renamed, removed, or unknown if the
files cannot tell. The counts and the size to clone go to stderr.

A baseline records each repository as you last handled it. A change stays
listed until `foreach`, `ack` or --update records it as handled. If the baseline
does not exist yet, every repository is added. --update is refused while a
foreach runs, and exits with 1 if it holds back a mass removal.

formats:
  jsonl    one JSON record for each change (the default)
  table    a table for people
  todo     change, id, name and URL, separated by tabs, in the order to work in
  urls     the URL of each repository to clone
  summary  one JSON record with the counts

examples:
  iris-batch diff --baseline baseline.jsonl today.jsonl --format table
  iris-batch diff --baseline baseline.jsonl today.jsonl --format todo
  iris-batch diff yesterday.jsonl today.jsonl
"""

FOREACH = """\
COMMAND runs once for each pending repository, without a shell. Its status 0
acknowledges the change. After any other, the repository stays pending.

COMMAND gets CHANGE, REPOSITORY, REPOSITORY_ID, REPOSITORY_URL,
PREVIOUS_REPOSITORY, REASON_FILE, and START_DIR, the directory where foreach
started. It runs in the working copy with --clone, else in the mirror with
--mirrors, else in START_DIR. With --mirrors alone it may be left out.

With --results, it gets an empty folder in RESULT_DIR, which is stored once the
job is done. In its arguments, {RESULT_DIR} is replaced by that folder's path.
A job fails if it writes into its working copy, which is deleted, and has no
result. --discard-files allows that.

A DURATION is a number with s, m, h or d. A bare number is seconds.

examples:
  iris-batch snapshot acme | iris-batch foreach --baseline baseline.jsonl - \\
    --clone --results results -- scanner --out '{RESULT_DIR}/report.json'
  iris-batch foreach --baseline baseline.jsonl today.jsonl --mirrors mirrors
  iris-batch foreach --baseline baseline.jsonl today.jsonl --clone \\
    --results results --try api -- ./analyze

exit status:
  0  nothing failed, although the budget may have left some pending
  1  a repository that is not snoozed failed, an outage lasted too long,
     removals were held back, or the snapshot may lack some repositories
  2  an argument or a file is wrong, or another foreach is running
  129, 130, 143  the run was ended by SIGHUP, SIGINT or SIGTERM
  141  stdout was closed
"""

STATUS = """\
A repository is overdue if it has not been known to be up to date for longer
than --max-age, unless it is excluded or snoozed. This command reads only the
baseline, and works during a run. A DURATION is a number with s, m, h or d.

examples:
  iris-batch status --baseline baseline.jsonl
  iris-batch status --baseline baseline.jsonl --max-age 8d --quiet
  iris-batch status --baseline baseline.jsonl --format jsonl

exit status:
  0  no repository is overdue
  1  a repository is overdue, no snapshot has been whole within --max-age, or
     the baseline has no repository that counts
  2  an argument is wrong, or the baseline is missing or unusable
"""

_REPOSITORY = """\
REPOSITORY is a GitHub id, a name without its owner, or a remote_url. With -,
the repositories are read from stdin, one on each line. Put -- before a name
that begins with a dash.
"""

_SKIPPING_STATUSES = """\
exit status:
  0  it was done for every named repository
  1  some were skipped, as stderr explains, and it was done for the others
  2  an argument or a file is wrong, and the baseline is unchanged
"""

ACK = f"""\
{_REPOSITORY}
NEW must be the snapshot that the list of changes came from. A later one may
hold a push that you have not handled. While a foreach runs, ack is refused.

examples:
  iris-batch ack --baseline baseline.jsonl today.jsonl api web
  iris-batch ack --baseline baseline.jsonl today.jsonl - < done.txt

{_SKIPPING_STATUSES}"""

SNOOZE = f"""\
A snoozed repository stays pending, and `foreach` still tries it. But it is not
overdue for `status`, and its failed job does not make `foreach` exit with 1.
The snooze ends after --for, or once the repository is up to date. It takes a
repository that has a row in `status`, that the last --include left out, or
whose mirror cannot be restored. A DURATION is a number with s, m, h or d.

{_REPOSITORY}
examples:
  iris-batch snooze --baseline baseline.jsonl web --for 14d
  iris-batch snooze --baseline baseline.jsonl web --for 0

{_SKIPPING_STATUSES}"""

REDO = f"""\
A marked repository is listed as changed until it is acknowledged, and as
removed if it disappears. A DURATION is a number with s, m, h or d. Choose one a
little shorter than the age that you mean, such as 20h for a nightly job.

{_REPOSITORY}
examples:
  iris-batch redo --baseline baseline.jsonl api web
  iris-batch redo --baseline baseline.jsonl --all
  iris-batch redo --baseline baseline.jsonl --older-than 6d --pushed-within 92d

{_SKIPPING_STATUSES}"""

FORGET = f"""\
While a foreach runs, forget is refused.

{_REPOSITORY}
examples:
  iris-batch forget --baseline baseline.jsonl api

{_SKIPPING_STATUSES}"""

RECOVER = """\
If the file is cut off, was edited or is no baseline, it is renamed to
FILE.damaged with a warning, so that the next command starts from nothing. A
good or missing file is left alone. This is for a job that cannot restore a
copy, since repositories that were removed meanwhile are never listed.

examples:
  iris-batch recover --baseline baseline.jsonl

exit status:
  0  the baseline is good, is missing, or has been renamed
  2  it cannot be read or is for a later release, and is left alone
"""

REPORT = """\
examples:
  iris-batch report today.jsonl --baseline baseline.jsonl
  iris-batch snapshot acme | iris-batch report - > report.md
"""

DIGEST = """\
The token in GH_TOKEN or GITHUB_TOKEN is sent only to the --github-url server.

examples:
  iris-batch digest https://github.com/acme/api.git
  iris-batch digest ../mirrors/api.git
"""
