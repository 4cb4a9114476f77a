"""`make live`, against the stand-in."""

import re
import sys
from dataclasses import replace

from tests.support.harness import ROOT
from tests.support.job import load, step
from tests.support.standin import repos


def live(acme, *flags, **options):
    program = [sys.executable, "-m", "tools.live", "acme", "--parallelism=1"]
    return acme.start(*flags, program=program, **options).finish()


def counts(result, source):
    """Returns the row's read, failed, agree, differ and unsettled."""
    return re.search(f"^{source} +(.*) ", result.stdout, re.M)[1].split()


def test_a_push_between_the_reads_is_no_difference(tls_acme, tmp_path):
    def push_before_the_second_cycle(request):
        if request.is_graphql and len(tls_acme.pages()) == 2:
            tls_acme.push("busy")

    tls_acme.fill(1).add("busy", repos.create(tmp_path / "busy"))
    tls_acme.fault = push_before_the_second_cycle
    result = live(tls_acme, "--ca-bundle", tls_acme.ca)
    assert result.status == 0 and "read again: 1" in result.stdout
    assert counts(result, "git reader") == counts(result, "http reader") == list("20200")


def test_a_wrong_digest_fails_and_its_repository_is_not_named_in_a_public_log(acme, git_repos):
    def wrong_for_the_http_reader(request):
        if request.repository != "secret-plan" or request.by_git:
            return None
        reply = acme.normal_reply(request)
        return replace(reply, body=re.sub(rb"[0-9a-f]{40} ", b"0" * 40 + b" ", reply.body))

    # It comes after the three on which the cycle itself checks the http reader.
    acme.fill(3).add("secret-plan", next(iter(git_repos)))
    acme.fault = wrong_for_the_http_reader
    result = live(acme, "--hide-names")
    assert (counts(result, "git reader"), counts(result, "http reader")) == (
        list("40400"),
        list("40310"),
    )
    assert result.status == 1 and "secret-plan" not in result.stdout + result.stderr


def test_a_sample_is_stated_and_comparing_nothing_fails(acme):
    sampled = live(acme.fill(2), "--sample=1")
    assert "sample of 1 of 2" in sampled.stdout and counts(sampled, "git reader") == list("20100")
    assert "too few repositories to judge the http reader" in sampled.stdout
    nothing = live(acme, "--exclude=*")
    assert (sampled.status, nothing.status) == (0, 1) and "Nothing was compared" in nothing.stdout


def test_ci_runs_it_on_main_and_weekly_without_names_and_never_for_a_pull_request():
    ci = load(ROOT / ".github" / "workflows" / "ci.yml")
    job = ci["jobs"]["live"]
    assert ci["on"]["push"] == {"branches": ["main"]} and len(ci["on"]["schedule"]) == 1
    assert job["if"] == "github.event_name == 'push' || github.event_name == 'schedule'"
    check = step("make live", job["steps"])
    assert "--hide-names" in check["run"] and check["env"] == {"GH_TOKEN": "${{ github.token }}"}


def test_the_formula_sends_its_token_unasked(acme):
    assert live(acme.fill(1)).status == 0
    formulas_connection = acme.reads()[-1].connection
    assert all(acme.has_token(r) for r in acme.reads() if r.connection == formulas_connection)
