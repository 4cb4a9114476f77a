#!/bin/sh
# Analyzes a clone with Iris, which sends the results to its server. See docs/recipes.md.
#
#   usage: iris-batch foreach ... --clone --pass-token -- iris.sh
#
# This only starts iris_job.py, which must be in the same folder, as must iris_gh.py.
set -eu

fail() {
  echo "iris.sh: $*" >&2
  if [ -n "${REASON_FILE:-}" ]; then printf '%s\n' "$*" > "$REASON_FILE" || true; fi
  exit 1
}

clone=$PWD
if [ ! -d .git ] || [ "$clone" = "${START_DIR:-$clone}" ]; then
  fail "there is no clone. Use foreach with --clone, and without --all-changes."
fi

case $0 in
  /*) script=$0 ;;
  *) script=$clone/$0 ;;
esac

case ${REASON_FILE:-/} in
  /*) ;;
  *) REASON_FILE=$clone/$REASON_FILE ;;
esac

# Leave the clone before any program starts, so that a relative folder in PATH finds none of its files.
cd /
if [ -L "$script" ]; then script=$(readlink -f "$script"); fi
folder=${script%/*}

if [ ! -f "$folder/iris_job.py" ] || [ ! -f "$folder/iris_gh.py" ]; then
  fail "iris_job.py or iris_gh.py is missing. Copy both from examples/ to $folder."
fi
python3 -I -S -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
  fail "python3 is missing, or older than 3.11. Put the folder of iris-batch's Python first in PATH."

# With these flags Python ignores PYTHONPATH and installed packages, and writes no bytecode.
exec python3 -E -S -B "$folder/iris_job.py" "$clone"
