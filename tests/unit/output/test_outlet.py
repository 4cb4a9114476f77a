import socket
import threading

import pytest

from iris_batch.output.outlet import Outlet
from tests.support.harness import stalled_terminal


def test_a_terminal_that_nobody_reads_blocks_no_write():
    with stalled_terminal() as terminal:
        outlet = Outlet(terminal)
        outlet.write("line\n" * 10_000)
        assert not outlet.flush() and outlet.pending_lines() > 0


def test_what_is_left_behind_is_counted():
    near, far = socket.socketpair()
    with near, far:
        outlet = Outlet(near.fileno())
        outlet.write("line\n" * 200_000)
        assert not outlet.drain(lambda: "a signal")
        near.close()
        assert far.makefile().read().count("\n") + outlet.pending_lines() == 200_000


@pytest.fixture
def written():
    """Gives an outlet, and a function that returns what it has written."""
    near, far = socket.socketpair()
    with near, far:
        yield Outlet(near.fileno()), lambda: far.recv(65536)


def test_a_line_from_another_thread_waits_until_a_commands_output_is_whole(written):
    outlet, read = written
    with outlet.reserved():
        outlet.write_bytes(b"one, ")
        for write in (outlet.write, outlet.show_status):
            other = threading.Thread(target=write, args=["a message\n"])
            other.start()
            other.join()
        outlet.write_bytes(b"two")
    assert outlet.flush() and read() == b"one, two\na message\n"


def test_the_status_is_erased_before_anything_else_and_never_splits_a_line(written):
    outlet, read = written
    outlet.show_status("1/3")
    outlet.write_bytes(b"half")
    outlet.show_status("2/3")
    outlet.write_bytes(b" a line\n")
    outlet.show_status("3/3")
    outlet.write("done\n")
    assert read() == b"\r1/3\r   \rhalf a line\n\r3/3\r   \rdone\n"
