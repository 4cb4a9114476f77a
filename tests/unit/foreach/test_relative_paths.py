import shlex

import pytest

from iris_batch.errors import UsageError
from iris_batch.foreach.relative_paths import possible_outputs, refuse_ambiguous_paths


@pytest.fixture(autouse=True)
def start_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("bin", "log", "results", ".git"):
        (tmp_path / name).mkdir()
    for name in ("scan.js", "rules.yml", "my rules.yml", "bin/analyze", ".git/config"):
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
        "scan -oresults/report.json",
        "scan @rules.yml",
        "scan --out results",
        "scan --out=results",
        "scan results/",
        "scan ./results",
        "scan results/not/yet.json",
        "scan --out 'results/a name.json'",
        "scan ../elsewhere",
        "git log -- rules.yml",
    ],
)
def test_a_relative_path_that_means_something_here_is_refused(line):
    with pytest.raises(UsageError, match=r"absolute path: .* sh -c 'exec "):
        refuse_ambiguous_paths(shlex.split(line))


@pytest.mark.parametrize(
    "line",
    [
        "git log",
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
    ("line", "path"),
    [
        ("scan report.json", "report.json"),
        ("scan reports/", "reports/"),
        ("scan --out x", "x"),
        ("scan --out=x", "x"),
        ("scan --output-dir x", "x"),
        ("scan -o x", "x"),
        ("scan -ox", "x"),
        ("scan -o=x", "x"),
        ("scan --report=x.json", "x.json"),
        ("scan '--out=my results'", "my results"),
        ("env REPORT=x.json scan", "x.json"),
    ],
)
def test_a_path_or_the_value_of_an_output_option_may_be_an_output(line, path):
    assert path in possible_outputs(shlex.split(line))


@pytest.mark.parametrize(
    "line",
    [
        "./scan",
        "make build",
        "python -m build",
        "scan --target build --mode=build -Obuild",
        "scan --out /absolute/x.json",
        "sh -c 'scan --out x.json'",
    ],
)
def test_a_plain_word_an_absolute_path_and_a_script_are_no_output(line):
    assert possible_outputs(shlex.split(line)) == []


@pytest.mark.parametrize("option", ["--out=x", "-ox"])
def test_the_word_after_an_option_that_has_its_value_is_no_output(option):
    assert possible_outputs(["scan", option, "build"]) == ["x"]
