"""Runs `foreach` for many nights under faults, outages and kills, and checks what it promises."""

import contextlib
import itertools
import random
import signal
import subprocess
from collections import Counter

from tests.support.acme import Acme
from tests.support.harness import wait_for
from tests.support.nightly import Nightly
from tests.support.quick import with_waits
from tests.support.standin import api, repos
from tests.support.standin.app import AppWithManyTokens
from tests.support.standin.github import THROTTLED
from tests.support.standin.wire import DROP, STALL, Reply

# A repository's result is its name and the last subject on its default branch, which is different
# for every push. A failing analysis fails only after it has stored its result.
ANALYSIS = """
state=$START_DIR/state
if grep -qx "$REPOSITORY_ID" "$state/hanging"; then sleep 600 & sleep 600; fi
echo "$REPOSITORY" > "$state/names/$REPOSITORY_ID"
case $CHANGE in
  removed) rm -f "$state/results/$REPOSITORY_ID" ;;
  added | changed)
    subject=$(git log -1 --format=%s) || exit
    echo "$subject" | tee "$RESULT_DIR/r" > "$state/results/$REPOSITORY_ID"
esac
if grep -qx "$REPOSITORY_ID" "$state/failing"; then exit 1; fi
[ -z "$subject" ] || echo "$REPOSITORY_ID $subject" >> "$state/finished"
"""
BETWEEN_NIGHTS = ["push"] * 3 + ["undo"] * 2 + ["switch", "try", "rename", "delete"]
DURING_A_RUN = ["push"] * 4 + ["switch", "rename", "delete"]
MODES = [["--clone"], ["--mirrors=mirrors"], ["--clone", "--mirrors=mirrors"]]
ENDINGS = [None, None, signal.SIGKILL, signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]
CLONE_FAULTS = [Reply(502), Reply(503), DROP, THROTTLED, STALL]


class RandomNights:
    def __init__(self, acme, folder, seed, size):
        self.acme, self.nightly = acme, Nightly(acme, folder)
        self.rng, self.numbers = random.Random(seed), itertools.count()
        self.flags = [*MODES[seed % len(MODES)], "--all-changes", "--jobs=4", "--max-removals=99"]
        self.flags.append("--results=results")
        self.app = AppWithManyTokens(acme)
        self.totals = Counter()
        self.state = folder / "state"
        (self.state / "results").mkdir(parents=True)
        (self.state / "names").mkdir()
        (folder / "config.yaml").write_text("timeout: 1")
        self.saved = {}  # By GitHub id: the last result that no kill can have lost.
        self.unsaved = set()
        self.before_push = {}  # By GitHub id: the branch of the last push, and its earlier commit.
        for _ in range(size):
            self.create(f"r{next(self.numbers)}")

    def create(self, name):
        path = repos.create(self.nightly.folder / "server" / str(next(self.numbers)))
        repos.push(path, f"next {next(self.numbers)}", branch="next")
        self.acme.add(name, path)

    def change(self, rate, events):
        for name, repo in list(self.acme.repos.items()):
            if self.rng.random() >= rate:
                continue
            # A new repository that is deleted after a kill in its first job may stay unrecorded.
            event = self.rng.choice(events)
            if event == "delete" and repo.id in self.unsaved:
                event = "push"
            self.totals[event] += 1
            default = api.default_branch(repo.path)
            if event in ("undo", "switch", "try"):  # The same result may rightly be made again.
                self.saved.pop(repo.id, None)
            if event == "undo" and repo.id in self.before_push:
                self.acme.git(name, "update-ref", *self.before_push.pop(repo.id))
            elif event == "switch":
                other = "next" if default == "main" else "main"
                self.acme.git(name, "symbolic-ref", "HEAD", f"refs/heads/{other}")
            elif event == "try":
                self.try_once(repo.id)
            elif event == "rename":
                self.acme.rename(name, f"r{next(self.numbers)}")
                self.create(name)
            elif event == "delete":
                del self.acme.repos[name]
                self.create(name)
            else:
                commit = self.acme.git(name, "rev-parse", default).decode()
                self.before_push[repo.id] = (f"refs/heads/{default}", commit)
                self.acme.push(name, f"push {next(self.numbers)}", branch=default)

    def try_once(self, github_id):
        result = self.state / "results" / github_id
        if result.exists():
            script = f"echo debugging > {result}"
            self.nightly.start(f"--try={github_id}", script=script).finish()

    def expect_repeats_for_reused_names(self):
        """The command for a removal or a rename may delete the result of the name's new owner."""
        for change in self.nightly.pending().values():
            new_owner = self.acme.repos.get(change["previous_repository"])
            if new_owner and change["change"] in ("removed", "renamed"):
                self.saved.pop(new_owner.id, None)

    def bad_night(self):
        self.change(0.4, BETWEEN_NIGHTS)
        self.nightly.snapshot()
        self.expect_repeats_for_reused_names()
        self.change(0.1, DURING_A_RUN)
        ids = [repo.id for repo in self.acme.repos.values()]
        faults = random.Random(self.rng.random())

        # An outage lasts for a number of requests, and takes the App's login down too.
        requests, reply = itertools.count(), self.rng.choice(CLONE_FAULTS)
        first = self.rng.randrange(len(ids))
        length = self.rng.choice([0, 0, 3, 30]) if reply is not STALL else self.rng.choice([0, 6])

        def fault(request):
            # A token whose revocation fails stays valid, which the check of each night forbids.
            if first <= next(requests) < first + length and request.method != "DELETE":
                self.totals["requests in outages"] += 1
                return reply if request.repository else Reply(503)
            is_hit = request.repository and faults.random() < 0.03
            return faults.choice(CLONE_FAULTS) if is_hit else self.app(request)

        self.acme.fault = fault
        self.run(
            ["--time-limit=2", f"--budget={self.rng.choice([1, 60])}", "--config=config.yaml"],
            failing=self.rng.sample(ids, 2),
            hanging=self.rng.sample(ids, self.rng.randint(0, 1)),
            ending=self.rng.choice(ENDINGS),
        )

    def good_night(self):
        """An outage and a silent connection come during the clones, and must cost nothing."""
        requests, first = itertools.count(), self.rng.randrange(4)

        def fault(request):
            number = next(requests) - first if request.repository else -1
            if number == 0:
                return STALL
            return Reply(503) if 0 < number < 20 else self.app(request)

        self.acme.fault = self.app
        real_snapshot = self.acme.snapshot(env=self.app.variables)
        (self.nightly.folder / "new").write_text(real_snapshot.stdout)
        self.expect_repeats_for_reused_names()
        self.acme.fault = fault
        result = self.run(["--config=config.yaml"])
        assert result.status == 0, result.stderr

    def run(self, flags, failing=(), hanging=(), ending=None):
        for name, ids in (("failing", failing), ("hanging", hanging), ("finished", ())):
            (self.state / name).write_text("".join(f"{each}\n" for each in ids))
        mirrors_before = self.mirror_ids()
        self.acme.requests.clear()
        env = self.app.variables | with_waits(token_renewal=1)
        run = self.nightly.start(*self.flags, *flags, script=ANALYSIS, env=env)
        if ending:
            moment = self.rng.randrange(len(self.acme.repos))
            wait_for(lambda: len(self.acme.requests) >= moment or run.process.poll() is not None)
            with contextlib.suppress(subprocess.TimeoutExpired):
                run.process.wait(self.rng.uniform(0, 0.3))
            run.process.send_signal(ending)
        result = run.finish()
        self.check_night(result, mirrors_before)
        return result

    def check_night(self, result, mirrors_before):
        assert result.status in (0, 1, 143, -signal.SIGKILL, -signal.SIGTERM), result.stderr
        assert "unexpected" not in result.stderr.replace("unexpected disconnect", "")
        self.totals["nights"] += 1
        if result.status == -signal.SIGKILL:
            self.totals["kills"] += 1
            self.acme.tokens.clear()  # Nobody is left to revoke them.
            # The next run puts back a result that a kill has caught in its replacement.
            left = [path for path in self.nightly.leftovers() if "@" not in path.name]
            folders = [path for path in left if path.is_dir()]
            assert folders == [], folders
        elif result.status >= 0:
            assert self.nightly.leftovers() == [] and self.acme.tokens == set()

        for line in (self.state / "finished").read_text().splitlines():
            github_id, subject = line.split(" ", 1)
            assert self.saved.pop(github_id, None) != subject, f"{github_id} was repeated"
            self.totals["analyses"] += 1
            if result.status in (0, 1):
                self.saved[github_id] = subject
                self.unsaved.discard(github_id)
        if result.status == -signal.SIGKILL:
            pending = self.nightly.pending().values()
            self.unsaved |= {each["github_id"] for each in pending if each["change"] == "added"}

        living = {repo.id for repo in self.acme.repos.values()}
        assert mirrors_before & living <= self.mirror_ids()
        for github_id in self.mirror_ids():
            repos.git(self.nightly.mirrors / github_id, "log", "--all")

    def mirror_ids(self):
        return {path.name for path in self.nightly.mirrors.glob("R_*")}

    def check_truth(self):
        truth = {
            repo.id: repos.git(repo.path, "log", "-1", "--format=%s").decode() + "\n"
            for repo in self.acme.repos.values()
        }
        assert {path.name: path.read_text() for path in self.state.glob("results/*")} == truth
        stored = self.nightly.folder.glob("results/*@*")
        assert {path.name: (path / "r").read_text() for path in stored} == {
            f"{name}@{repo.id}": truth[repo.id] for name, repo in self.acme.repos.items()
        }
        for name, repo in self.acme.repos.items():
            assert (self.state / "names" / repo.id).read_text() == f"{name}\n"
        assert self.nightly.pending() == {} and self.nightly.iris("status").status == 0
        if "--mirrors=mirrors" in self.flags:
            assert self.mirror_ids() == truth.keys()
            for name, digest in self.acme.right().items():
                assert repos.formula(self.nightly.mirror(name)) == digest


def run_random_nights(folder, seed, size, bad_nights):
    """Runs the bad nights and then a good one. Returns the counts of nights, kills and analyses."""
    with Acme({}) as acme:
        nights = RandomNights(acme, folder, seed, size)
        for _ in range(bad_nights):
            nights.bad_night()
        nights.good_night()
        nights.check_truth()
    return nights.totals
