"""The repository that calls the action. It takes pushes, and only the job's token."""

from tests.support.standin import repos
from tests.support.standin.github import BAD_TOKEN, http_backend, token_of
from tests.support.standin.wire import Reply

JOB_TOKEN = "ghs_" + "J0b.of-the_Ca11er" * 4
REF = "refs/iris-batch/acme/default"


def is_push(request):
    return "git-receive-pack" in request.target


class CallerRepository:
    name = "caller"

    def __init__(self, path):
        self.path = repos.create(path)
        self.may_write = True
        for key in ("receive.fsckObjects", "uploadpack.allowFilter"):
            self.git("config", key, "true")
        self.git("config", "receive.autoGc", "false")

    def reply(self, request):
        if token_of(request) != JOB_TOKEN:
            return BAD_TOKEN
        if is_push(request) and not self.may_write:
            return Reply(403, b"Write access to repository not granted.")
        route, protocol = request.target.split("/", 3)[3], request.headers.get("git-protocol", "")
        return http_backend(self.path, request.method, route, protocol, request.body)

    def git(self, *arguments, **options):
        return repos.git(self.path, *arguments, **options).decode()

    def refs(self):
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)").splitlines()
        return dict(map(str.split, lines))

    def read(self, path, ref=REF):
        return self.git("show", f"{ref}:{path}")

    def paths(self, ref=REF):
        return self.git("ls-tree", "-r", "-z", "--name-only", ref).split("\0")[:-1]

    def results(self, ref=REF):
        """Returns the text of each result's one file, by the name of its folder."""
        paths = [path for path in self.paths(ref) if path.startswith("results/")]
        return {
            path.split("/")[1]: self.read(path, ref) for path in paths if ".set-aside" not in path
        }

    def put(self, files, ref=REF):
        """Replaces the ref by a commit of these files, as a person might."""
        self.git("update-ref", ref, repos.commit(self.path, "by hand", files).decode())

    def refuse_pushes(self, script):
        """The script is a hook that runs before each push."""
        hook = self.path / "hooks" / "pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\n{script}\n")
        hook.chmod(0o755)
