"""Changes to the program or its machine that a test cannot make from outside.

A test chooses one with `quick.with_patch`, and it runs in the program's process before the program.
A relative path here is in the folder where the test starts the program.
"""

import errno
import itertools
import multiprocessing.synchronize
import os
import pkgutil
import resource
import shutil
import signal
import subprocess
import tempfile
import threading
import time
import types
from pathlib import Path

from iris_batch.clock import Clock
from iris_batch.cycle import worker
from iris_batch.foreach import loop
from iris_batch.foreach.clone import one_try, server
from iris_batch.foreach.clone.tokens import Token
from iris_batch.foreach.job_queue import JobQueue
from iris_batch.foreach.recorder import BaselineOfRun
from iris_batch.foreach.save_schedule import SaveSchedule
from iris_batch.git.errors import ReadError
from iris_batch.model import timed_out
from iris_batch.network import certificates
from iris_batch.network.root_certificate import RootSearch
from iris_batch.output import progress
from iris_batch.process import limits, programs
from iris_batch.process.interruption import Interruption

HOUR = 3600


def _call_first(owner, name, first):
    """Makes each call of that function begin with a call of `first`, with the same arguments."""
    real = getattr(owner, name)

    def instead(*given, **named):
        first(*given, **named)
        return real(*given, **named)

    setattr(owner, name, instead)


def _refuse(owner, name, error, when=lambda: True):
    def raise_if_due(*_, **__):
        if when():
            raise error

    _call_first(owner, name, raise_if_due)


def _delay(owner, name, seconds):
    _call_first(owner, name, lambda *_, **__: time.sleep(seconds))


def _kill_this_process(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def _no_space():
    return OSError(errno.ENOSPC, "No space left on device")


# The disk


def fill_the_disk_while_the_file_full_exists():
    """Each refused save also leaves the file `refused`."""

    def refuse_if_full(file):
        if os.path.exists("full"):
            Path("refused").touch()
            raise _no_space()

    _call_first(os, "fsync", refuse_if_full)
    SaveSchedule.is_due = lambda *_: True


def report_a_full_disk_when_stdout_is_synced():
    def refuse_stdout(file):
        if file == 1:
            raise _no_space()

    _call_first(os, "fsync", refuse_stdout)


def fill_the_temporary_folder_and_search_for_the_root_first():
    def refuse_default_folder(*_, **named):
        if not named.get("dir"):  # multiprocessing's shared memory has a folder of its own.
            raise _no_space()

    _call_first(tempfile, "mkstemp", refuse_default_folder)
    search_for_the_root_first()


def fail_at_rename(number, how):
    """The rename with that number finds no room, or the run is killed just before it."""
    calls = itertools.count(1)

    def fail_if_due(*_):
        if next(calls) == number:
            if how == "kill":
                _kill_this_process()
            raise _no_space()

    _call_first(os, "rename", fail_if_due)


def note_each_step_to_the_disk_in(path):
    def note(word, target):
        with open(path, "a") as file:
            print(word, os.path.basename(target), file=file)

    def path_of(file):
        return os.readlink(f"/proc/self/fd/{file if isinstance(file, int) else file.fileno()}")

    _call_first(os, "fsync", lambda file: note("fsync", path_of(file)))
    _call_first(os, "rename", lambda _, target: note("rename", target))
    _call_first(os, "replace", lambda _, target: note("rename", target))


def refuse_to_flush(name):
    def refuse(file):
        if isinstance(file, int) and os.readlink(f"/proc/self/fd/{file}").endswith(f"/{name}"):
            raise _no_space()

    _call_first(os, "fsync", refuse)


def delete_no_folder():
    shutil.rmtree = subprocess.run = lambda *_, **__: None


# The machine's limits


def refuse_the_memory_limit():
    _refuse(resource, "setrlimit", ValueError("not allowed"))


def refuse_threads(granted_to_main, granted_to_worker):
    """Starts only so many threads in the main process and in each worker. None is no limit."""
    main_pid = os.getpid()
    in_main, in_worker = itertools.count(), itertools.count()

    def is_refused():
        if os.getpid() == main_pid:
            return granted_to_main is not None and next(in_main) >= granted_to_main
        return granted_to_worker is not None and next(in_worker) >= granted_to_worker

    _refuse(threading.Thread, "start", RuntimeError("can't start new thread"), is_refused)


def refuse_threads_and_exit_slowly(granted_to_main):
    """The exit waits, so that the Pool has time to replace the workers that were killed."""
    refuse_threads(granted_to_main, granted_to_worker=0)
    _delay(os, "_exit", 0.3)


def refuse_the_fourth_process():
    calls = itertools.count(1)
    _refuse(os, "fork", OSError(errno.EAGAIN, "no"), lambda: next(calls) >= 4)


def refuse_memory_for_a_process():
    _refuse(os, "fork", MemoryError())


def refuse_semaphores():
    _refuse(multiprocessing.synchronize.SemLock, "__init__", OSError(errno.ENOSYS, "no"))


# Clocks


def count_an_hour_for_each_byte_in(path):
    Clock.now = lambda self: HOUR * os.path.getsize(path)


def count_an_hour_once_there_is(path):
    Clock.now = lambda self: HOUR if os.path.exists(path) else 0


def age_each_token_that_is_in(path, seconds):
    Token.age = lambda self: seconds if self.text in Path(path).read_text() else 0


def keep_the_first_clone_silent_for_an_hour():
    """The hour passes on the clock of the time limits."""
    skipped = []

    def time_out_once(*_):
        if not skipped:
            skipped.append(HOUR)
            raise ReadError(timed_out(HOUR))

    limits.time = types.SimpleNamespace(monotonic=lambda: time.monotonic() + sum(skipped))
    _call_first(one_try, "clone", time_out_once)


# The order of events


def save_only_when_forced():
    SaveSchedule.is_due = lambda *_: False


def wait_for_go_before_the_first_save():
    def wait(*_):
        Path("first-save.started").touch()
        while not Path("go").exists():
            time.sleep(0.01)

    _call_first(BaselineOfRun, "save_what_is_pending", wait)


def let_commands_go_on_when_a_job_is_put_off():
    _call_first(JobQueue, "try_again_alone", lambda *_: Path("go").touch())


def search_for_the_root_first():
    """The first read then knows the root certificate, however slow the machine."""
    RootSearch.start = RootSearch._search


def notice_signals_late_in_foreach():
    loop.TICK_SECONDS = 30


def handle_signals_slowly():
    _delay(Interruption, "_receive", 0.1)


def start_workers_slowly():
    _delay(worker, "start", 1)


def die_once_a_program_has_started():
    start = programs._start

    def start_and_die(*given, **named):
        start(*given, **named)
        _kill_this_process()

    programs._start = start_and_die


def die_in_place_of(function_of_os):
    setattr(os, function_of_os, _kill_this_process)


# The program's constants, and its bugs


def take_two_clones_for_many():
    server.MANY_CLONES = 2


def print_progress_often():
    progress.LINE_SECONDS = 0.1


def fall_back_on_the_certificates_in(path):
    certificates._FALLBACK_FILE = path


def bug(*_, **__):
    raise KeyError(os.environ["GH_TOKEN"] + " x" * 200)


def put_a_bug_in(function):
    """Takes a name such as `cycle.scheduler.Scheduler.add`."""
    owner, _, name = function.rpartition(".")
    owner = pkgutil.resolve_name(f"iris_batch.{owner}")
    assert hasattr(owner, name), f"there is no {function}"
    setattr(owner, name, bug)
