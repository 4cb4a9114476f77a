import contextlib
import shlex

import pytest

from iris_batch.errors import UsageError
from iris_batch.foreach.relative_paths import refuse_ambiguous_paths


@pytest.fixture(autouse=True)
def start_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("bin", "log", "results", ".git"):
        (tmp_path / name).mkdir()
    for name in ("analyze", "scan.js", "rules.yml", "my rules.yml", "bin/analyze", ".git/config"):
        (tmp_path / name).touch()


@pytest.mark.parametrize(
    "line",
    [
        "bun scan.js",
        "any-program ./scan.js",
        "nice bin/analyze",
        "scan --rules=rules.yml",
        "scan -c rules.yml",
        "scan -c 'my rules.yml'",
        "scan '--rules=my rules.yml'",
        "scan --set=rules=rules.yml",
        "env RULES=rules.yml scan",
        "sed -frules.yml",
        "scan -obin/analyze",
        "scan @rules.yml",
        "scan --out results",
        "scan --out=results",
        "scan results/",
        "scan ./results",
        "scan ../",
        "perl analyze",
        "make -f rules.yml",
        "make RULES=rules.yml",
        "uv run ./scan.js",
        "uv run node scan.js",
        "git log -- rules.yml",
    ],
)
def test_a_relative_path_that_exists_here_is_refused(line):
    with pytest.raises(UsageError, match=r"absolute path: .* sh -c 'exec "):
        refuse_ambiguous_paths(shlex.split(line))


@pytest.mark.parametrize(
    "line",
    [
        "git log",
        "make analyze",
        "/usr/bin/make -j4 all analyze",
        "npm run analyze",
        "ruff check .",
        "scan results/not/yet.json ../elsewhere -o {{RESULT_DIR}}/rules.yml",
        "git log -p -n1 @ --log",
        "git log origin/main -- log",
        "scan . ./ --root . --git-dir=.git .git/config",
        "scan README.md --out elsewhere/result.json --empty= ''",
        "scan {start}/rules.yml --out={start}/results",
        "sh -c 'exec ./scan.js'",
        "sh -ec 'bin/analyze --rules=rules.yml'",
        "bash -e -o pipefail -c 'out=results/a; scan'",
        "perl -e 'my $folder=results'",
        f"scan {'x' * 5000}",
    ],
    ids=lambda line: line[:60],
)
def test_absolute_paths_scripts_and_the_clones_own_files_are_allowed(line, tmp_path):
    assert refuse_ambiguous_paths(shlex.split(line.format(start=tmp_path))) is None


@pytest.mark.parametrize(
    ("line", "is_refused"),
    [
        ("cloc --exclude-dir=logs .", False),
        ("scan --skip results/ --skip logs/api.log --skip ./var/mirrors --skip var", False),
        ("scan --skip bin", True),
        ("scan logs/../rules.yml", True),
    ],
)
def test_the_folders_that_foreach_creates_do_not_count(tmp_path, line, is_refused):
    own_folders = ["logs", str(tmp_path / "results"), "var/mirrors", "bin/logs", "."]
    for folder in own_folders:
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    (tmp_path / "logs" / "api.log").touch()
    with pytest.raises(UsageError) if is_refused else contextlib.nullcontext():
        assert refuse_ambiguous_paths(shlex.split(line), own_folders) is None
