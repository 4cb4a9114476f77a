"""REASON_FILE."""

import json

from tests.support.standin.github import TOKEN


def test_the_reason_is_in_the_message_in_runs_jsonl_and_in_status(acme, nightly):
    acme.fill(1)
    reason = "x" * 190 + " the quota"
    script = f'[ ! -e "$REASON_FILE" ] && echo {reason} > "$REASON_FILE"; echo a finding; exit 1'
    result = nightly.night("--logs=logs", "--quiet", script=script)
    failure = f"status 1: {reason}"
    assert failure in result.stderr and "a finding" not in result.stderr
    job = json.loads((nightly.folder / "logs" / "runs.jsonl").read_text().splitlines()[1])
    assert job["failure"] == failure and failure in nightly.iris("status").stdout


def test_only_one_safe_line_of_a_regular_file_counts(acme, nightly):
    cases = {
        "windows": (r"printf '\357\273\277\r\nfirst\r\nsecond\r\n' > $f", "status 1: first"),
        "codes": (r"printf '\033[2J::error::##[x] \377' > $f", "status 1: : :error::## [x] \ufffd"),
        "secret": ('echo "sent $GH_TOKEN" > $f', "status 1: sent ***"),
        "long": ("printf %0999999d 0 > $f", f"status 1: {'0' * 197}..."),
        "blank": ("echo > $f", "status 1"),
        "pipe": ("mkfifo $f", "status 1"),
        "link": ('ln -s "$START_DIR/new" $f', "status 1"),
        "folder": ("mkdir $f", "status 1"),
        "killed": ("echo stuck > $f; kill -9 $$", "killed by SIGKILL: stuck"),
        "done": ("echo unused > $f; exit 0", None),
    }
    acme.fill(len(cases))
    for number, name in enumerate(cases):
        acme.rename(f"r{number}", name)
    branches = "".join(f"{name}) {script};;\n" for name, (script, _) in cases.items())
    nightly.night(
        "--pass-token", script=f"f=$REASON_FILE; case $REPOSITORY in {branches} esac; false"
    )
    assert nightly.failures() == {name: (1, how) for name, (_, how) in cases.items() if how}
    assert TOKEN[:24] not in nightly.baseline.read_text()
