#!/bin/sh
# `iris-batch snapshot` from this checkout. exec, so that a signal reaches the runner itself.
set -eu
script=$0
[ ! -L "$script" ] || script=$(readlink -f "$script")
case $script in */*) folder=${script%/*} ;; *) folder=. ;; esac
# Python would shorten `folder/..` as text, which is wrong if the folder is a symbolic link.
root=$(CDPATH='' cd -P -- "$folder/.." && pwd)
python=$root/.venv/bin/python
[ -x "$python" ] || python=python3
PYTHONSAFEPATH=1 PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} exec "$python" -m iris_batch snapshot "$@"
