import shlex

import pytest

from iris_batch.errors import UsageError
from iris_batch.foreach.own_files import refuse_relative_programs


@pytest.fixture(autouse=True)
def start_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bin").mkdir()
    for name in ("scan.sh", "scan.py", "scan.js", "scan.jar", "scan", "README.md"):
        (tmp_path / name).touch(0o644)
    for name in ("analyze", "bin/analyze"):
        (tmp_path / name).touch(0o755)


@pytest.mark.parametrize(
    "line",
    [
        "sh scan.sh",
        "/bin/bash -euo pipefail scan",
        "bash +x -- scan.sh",
        "timeout 9m ./analyze",
        "nice bin/analyze",
        "find . -exec bin/../analyze {} +",
        "env A=1 python3 -u scan.py",
        "timeout -s KILL 9m env A=1 sh scan",
        "/opt/venv/bin/python3.12 -X utf8 -Wignore::DeprecationWarning scan.py",
        "chroot / python3 scan.py",
        "node --no-warnings scan.js",
        "perl -I lib -w scan",
        "java -Xmx1g -jar scan.jar",
        "awk -v n=1 -f scan README.md",
        "uv run --quiet scan.py",
        "uv run --with requests --python 3.12 scan.py",
        "jq -rf scan README.md",
        "julia -t 4 scan",
        "php -c /etc/php.ini scan",
    ],
)
def test_a_relative_path_to_a_program_of_the_users_is_refused(line):
    with pytest.raises(UsageError, match="absolute path"):
        refuse_relative_programs(shlex.split(line), is_working_copy=True)


@pytest.mark.parametrize(
    "line",
    [
        "./analyze README.md bin .",
        "cat README.md scan.py",
        "sh build.sh README.md",
        "sh {start}/scan.sh README.md",
        "timeout 9m {start}/analyze",
        "sh -ec 'sh scan.sh'",
        """sh -c 'cat "$1"' sh README.md""",
        "python3 -m pyflakes scan.py",
        "python3 -uc 'import sys\nprint(sys.argv)' scan.py",
        "perl -ne print README.md",
        "grep -c python README.md",
        "timeout 9m grep node README.md",
        "awk 1 README.md",
        "uv run --with ruff ruff check scan.py",
    ],
)
def test_data_and_the_clones_own_programs_are_allowed(line, tmp_path):
    words = shlex.split(line.format(start=tmp_path))
    assert refuse_relative_programs(words, is_working_copy=True) is None


def test_in_a_mirror_only_what_is_plainly_run_is_refused():
    refuse_relative_programs(["git", "log", "--", "bin/analyze"], is_working_copy=False)
    for words in (["srun", "./analyze"], ["sh", "scan.sh"]):
        with pytest.raises(UsageError):
            refuse_relative_programs(words, is_working_copy=False)
