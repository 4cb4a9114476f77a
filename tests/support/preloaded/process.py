"""A run that the server has forked, with the parts of `subprocess.Popen` that the tests use."""

import contextlib
import marshal
import os
import select
import signal
import socket
import subprocess
import time

FORK_OPTIONS = {"stdin", "stdout", "stderr", "cwd", "bufsize", "start_new_session"}


class ForkedProcess:
    def __init__(self, socket_path, module, arguments, env, **options):
        self.args, self.returncode = [module, *arguments], None
        self._server = socket.socket(socket.AF_UNIX)
        self._server.connect(str(socket_path))
        with contextlib.ExitStack() as after_start:
            self.stdin, stdin = _ends("stdin", options, after_start)
            self.stdout, stdout = _ends("stdout", options, after_start)
            if options["stderr"] == subprocess.STDOUT:
                self.stderr, stderr = None, stdout
            else:
                self.stderr, stderr = _ends("stderr", options, after_start)
            socket.send_fds(self._server, [b"."], [stdin, stdout, stderr])
        environ = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
        directory, has_session = os.path.abspath(options["cwd"]), options.get("start_new_session")
        self._server.sendall(marshal.dumps((module, arguments, directory, environ, has_session)))
        self.pid = self._receive(b"pid")

    def poll(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._server], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._receive(b"status")
            self._server.close()
        return self.returncode

    def send_signal(self, number):
        # It does not poll, since a thread of the stand-in may call it while the test waits.
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def communicate(self, input=None, *, timeout):
        end = time.monotonic() + timeout
        output = {pipe: b"" for pipe in (self.stdout, self.stderr) if pipe and not pipe.closed}
        while pipes := [pipe for pipe in (self.stdin, *output) if pipe and not pipe.closed]:
            reading, writing = output.keys() & pipes, {self.stdin}.intersection(pipes)
            readable, writable, _ = select.select(reading, writing, [], _seconds_until(end))
            if time.monotonic() > end:
                raise subprocess.TimeoutExpired(self.args, timeout)
            if writable:
                input = self._write_some(input)
            for pipe in readable:
                output[pipe] += (data := os.read(pipe.fileno(), 2**20))
                if not data:
                    pipe.close()
        self.wait(_seconds_until(end))
        return output.get(self.stdout), output.get(self.stderr)

    def _write_some(self, data):
        """Returns the rest, and closes stdin if there is none."""
        with contextlib.suppress(BrokenPipeError):
            if data and (rest := data[os.write(self.stdin.fileno(), data[: select.PIPE_BUF]) :]):
                return rest
        with contextlib.suppress(BrokenPipeError):
            self.stdin.close()
        return None

    def _receive(self, word):
        return int(self._server.recv(16, socket.MSG_WAITALL).removeprefix(word))


def _seconds_until(end):
    return max(end - time.monotonic(), 0)


def _ends(name, options, after_start):
    """Returns our end of that stream if it is a new pipe, and the descriptor for the run."""
    given, ours = options[name], None
    if given == subprocess.PIPE:
        reading, writing = os.pipe()
        near, far, mode = (writing, reading, "wb") if name == "stdin" else (reading, writing, "rb")
        ours = os.fdopen(near, mode, options.get("bufsize", -1))
    elif given == subprocess.DEVNULL:
        far = os.open(os.devnull, os.O_RDWR)
    else:
        far = os.dup(given if isinstance(given, int) else given.fileno())
    after_start.callback(os.close, far)
    return ours, far
