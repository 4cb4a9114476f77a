import random
import subprocess

import pytest

from iris_batch.digest import digest
from iris_batch.readers.pktline import LS_REFS, NotUnderstood, head_lines, packet
from tests.support.ref_names import random_repository
from tests.support.standin import repos

OID = b"a" * 40
MAIN = packet(OID + b" refs/heads/main\n")


def upload_pack(path, request):
    command = ["git", "upload-pack", "--stateless-rpc", path]
    env = {**repos.GIT_ENV, "GIT_PROTOCOL": "version=2"}
    return subprocess.check_output(command, input=request, env=env)


@pytest.mark.parametrize("seed", range(20))
def test_real_replies_give_the_formulas_digest_and_no_part_of_one_parses(tmp_path, seed):
    path = random_repository(random.Random(seed), tmp_path / "repo")
    reply = upload_pack(path, LS_REFS)
    ignoring_the_prefix = LS_REFS.replace(packet(b"ref-prefix refs/heads/\n"), packet(b"symrefs\n"))
    assert digest(head_lines(reply)) == repos.formula(path)
    assert head_lines(upload_pack(path, ignoring_the_prefix)) == head_lines(reply)
    for length in range(len(reply)):
        with pytest.raises(NotUnderstood):
            head_lines(reply[:length])


def test_the_final_newline_of_a_line_is_optional():
    assert head_lines(packet(OID + b" refs/heads/main") + b"0000") == [OID + b"\trefs/heads/main"]


def test_a_flush_alone_is_an_empty_repository():
    assert head_lines(b"0000") == []


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(b"<html>hello</html>", id="html"),
        pytest.param(MAIN + packet(b"ERR temporarily limiting") + b"0000", id="error"),
        pytest.param(packet(b"a" * 64 + b" refs/heads/main\n") + b"0000", id="sha256"),
        pytest.param(packet(OID + b" HEAD\0multi_ack\n") + b"0000", id="protocol 0"),
        pytest.param(packet(b"version 2\n") + b"0000", id="capabilities"),
        pytest.param(packet(OID + b" refs/heads/a unheard-of:1\n") + b"0000", id="attribute"),
        pytest.param(MAIN + b"0000" + MAIN, id="more after the end"),
        pytest.param(MAIN + b"0001" + b"0000", id="delimiter"),
        pytest.param(b"0x3d" + MAIN[4:] + b"0000", id="odd length"),
    ],
)
def test_anything_else_is_not_understood(reply):
    with pytest.raises(NotUnderstood):
        head_lines(reply)
