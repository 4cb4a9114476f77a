import socket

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
