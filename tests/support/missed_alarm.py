"""Misses the first alarm of a time limit, in a process where no other thread can receive it."""

import signal
import time

from iris_batch.clock import time_limit
from iris_batch.errors import CutShort

if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGALRM})
    with time_limit(0.001):
        signal.sigwait({signal.SIGALRM})
        try:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGALRM})
            time.sleep(600)
        except CutShort:
            time.sleep(0.2)
            print("cleaned up")
