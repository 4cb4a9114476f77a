"""`make slurm`: plays the recipe for more than one machine, on a Slurm of three nodes.

It needs Linux, root, ip, and Debian's packages slurmctld, slurmd and slurm-client. The nodes all
run on this machine with no authentication, so they get a network namespace that has only loopback.
"""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.harness import ROOT, environment, wait_for
from tests.support.standin import repos
from tests.support.standin.github import GitHub

NODES = ["node1", "node2", "node3"]
CONFIG = """
ClusterName=loopback
SlurmctldHost={host}(127.0.0.1)
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
NodeName=node[1-3] NodeHostname={host} NodeAddr=127.0.0.1 Port=[17001-17003] CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""
ANALYSIS = """#!/bin/sh
echo "$SLURMD_NODENAME" > "${RESULT_DIR:?}/node"
case $REPOSITORY in
  fails) echo "out of memory" > "$REASON_FILE"; exit 3 ;;
  hangs) exec sleep 600 ;;
esac
git rev-list --all --count > "${RESULT_DIR:?}/commits" || exit
sleep 2
"""
HEALTHY = [f"r{number}" for number in range(22)]


def output_of(command, env):
    return subprocess.run(command, env=env, capture_output=True, text=True).stdout


@contextlib.contextmanager
def cluster(folder, env):
    host = socket.gethostname().partition(".")[0]
    Path(env["SLURM_CONF"]).write_text(CONFIG.format(host=host, folder=folder))
    daemons = [["slurmctld", "-D"], *(["slurmd", "-D", "-N", node] for node in NODES)]
    with contextlib.ExitStack() as running:
        for command in daemons:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            daemon = running.enter_context(subprocess.Popen(command, env=env, **quiet))
            running.callback(daemon.terminate)
        idle_nodes = [
            "sinfo",
            "--noheader",
            "--Node",
            "--states=idle",
            "--responding",
            "--format=%N",
        ]
        wait_for(lambda: output_of(idle_nodes, env).split() == NODES)
        yield


def recipe(folder):
    """Returns the line from the docs, with this folder and a short time limit."""
    section = (ROOT / "docs" / "recipes.md").read_text().partition("## More than one machine")[2]
    line = re.search(r"```sh\n(.*?)```", section, re.S)[1].replace("/shared/metrics", str(folder))
    return line.replace("--time-limit 1h", "--time-limit 20s")


def expect(what, seen, expected):
    print(f"{what}: {seen}", flush=True)
    if seen != expected:
        sys.exit(f"Expected: {expected}")


def play(folder):
    (folder / "analyze").write_text(ANALYSIS)
    (folder / "analyze").chmod(0o755)
    with GitHub() as github:
        for name in ("fails", "hangs", *HEALTHY):
            github.add(name, repos.create(folder / "server" / name))
        env = environment(github.url, SLURM_CONF=folder / "slurm.conf")
        with cluster(folder, env):
            expect("The status", subprocess.call(["sh", "-c", recipe(folder)], env=env), 1)
            wait_for(lambda: not output_of(["squeue", "--noheader"], env))
            print("No job is left in Slurm's queue.")

    results = list((folder / "results").iterdir())

    def texts_of(name):
        return sorted({(result / name).read_text().strip() for result in results})

    expect("Results", sorted(each.name.partition("@")[0] for each in results), sorted(HEALTHY))
    expect("The commits that they count", texts_of("commits"), ["1"])
    expect("The nodes that worked", texts_of("node"), NODES)
    records = map(json.loads, (folder / "logs" / "runs.jsonl").read_text().splitlines())
    failures = {each["repository"]: each["failure"] for each in records if each.get("failure")}
    expect("Failures", failures, {"fails": "status 3: out of memory", "hangs": "timed out"})
    print("The night went as it should.")


def main():
    if sys.argv[1:]:  # This is the second start, inside the namespace.
        subprocess.check_call(["ip", "link", "set", "lo", "up"])
        # Slurm listens only if the machine has an address other than 127.0.0.1.
        subprocess.check_call(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"])
        play(Path(sys.argv[1]))
        return
    needed = ("slurmctld", "slurmd", "srun", "ip", "unshare")
    if missing := [name for name in needed if not shutil.which(name)]:
        sys.exit(f"Install {' and '.join(missing)} first.")
    if os.geteuid() != 0:
        sys.exit("Slurm's nodes run as root, so run this as root.")
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(subprocess.call(["unshare", "--net", sys.executable, "-m", "tools.slurm", folder]))


if __name__ == "__main__":
    main()
