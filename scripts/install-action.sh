#!/bin/sh
# The first step of action.yml. It makes a temporary folder with a Python that runs this commit.
set -eu

fail() {
  echo "::error title=iris-batch::$1"
  exit 1
}

[ "$(uname)" = Linux ] || fail "The action needs a Linux runner. Change runs-on."
command -v git > /dev/null || fail "git is not on the PATH. Install it on the runner."

python=
for candidate in python3 python3.14 python3.13 python3.12 python3.11; do
  if "$candidate" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2> /dev/null; then
    python=$candidate
    break
  fi
done
[ -n "$python" ] || fail "The action needs Python 3.11 or newer, and the PATH has none. Install one on the runner, or put actions/setup-python before this step."

temp=$(mktemp -d "$RUNNER_TEMP/iris-batch.XXXXXX")
# Putting pip into the venv would be half of this step's time, so the runner's own is used if it can be.
if "$python" -I -c 'import pip, sys; sys.exit(int(pip.__version__.split(".")[0]) < 23)' 2> /dev/null; then
  venv_flag=--without-pip python_with_pip=$python
else
  venv_flag=--clear python_with_pip=$temp/venv/bin/python
fi
"$python" -I -m venv "$venv_flag" "$temp/venv" ||
  fail "Python cannot make a virtual environment. Install its venv module, such as the package python3-venv."
# These packages run beside the App's key, so each is locked by hash, and none is built.
"$python_with_pip" -I -m pip --python "$temp/venv/bin/python" install --quiet --disable-pip-version-check --no-compile \
  --require-hashes --only-binary :all: -r "$GITHUB_ACTION_PATH/requirements/worker.txt" ||
  fail "The action's packages could not be installed. Let the runner reach a package index, or name yours in PIP_INDEX_URL."
for packages in "$temp"/venv/lib/python3*/site-packages; do
  echo "$GITHUB_ACTION_PATH" > "$packages/iris-batch.pth"
done
echo "temp=$temp" >> "$GITHUB_OUTPUT"
