#!/bin/sh
# Keeps a mirror of each repository in mirrors/GITHUB_ID, and runs a command in each that changed.
# It is `iris-batch foreach --mirrors mirrors`, which a new job should call by itself.
#
#   usage: mirror.sh SNAPSHOT [COMMAND [ARGUMENT...]]
#
# SNAPSHOT is a file, or - for stdin. The mirrors and baseline.jsonl are kept in the current
# directory. COMMAND runs inside the bare mirror, with REPOSITORY, REPOSITORY_ID and the token set.
# If it fails, that repository stays pending, the others are still handled, and the status is 1.
#
# git uses the token in GH_TOKEN or GITHUB_TOKEN, or else your own git credentials.
# MAX_REMOVALS (default 20) limits how many mirrors one run may delete.
set -u

if [ "$#" -eq 0 ]; then
  echo "usage: $0 SNAPSHOT [COMMAND [ARGUMENT...]]" >&2
  exit 2
fi

# The snapshot is read twice. Its copy loses its name at once, so that no kill leaves it behind.
copy=$(mktemp) || exit 2
# shellcheck disable=SC2094
exec 3> "$copy" 4< "$copy" 5< "$copy"
rm -f "$copy"
cat -- "$1" >&3 || exit 2
shift

# Against no baseline, every URL is listed. Each is SERVER/OWNER/NAME.git.
url=$(iris-batch diff --baseline "$copy" - --format urls <&4 2> /dev/null | head -n 1)
server=${url%/*/*}
if [ -n "$url" ] && [ -z "${GH_TOKEN:-}${GITHUB_TOKEN:-}" ]; then
  GH_TOKEN=$(printf 'url=%s\n' "$url" | GIT_TERMINAL_PROMPT=0 git credential fill 2> /dev/null |
    sed -n 's/^password=//p')
  export GH_TOKEN
fi

# A shell starts the command, so that it may be a script with no #! line, and may use either
# name of the token.
case ${1:-} in
  /*) ;;
  */*) program=$PWD/$1 && shift && set -- "$program" "$@" ;;
esac
# shellcheck disable=SC2016
[ "$#" -eq 0 ] || set -- sh -c 'GITHUB_TOKEN=${GH_TOKEN:-} "$@"' mirror.sh "$@"

exec iris-batch foreach --baseline baseline.jsonl - --mirrors mirrors --time-limit 0 --pass-token \
  --max-removals "${MAX_REMOVALS:-20}" ${server:+--github-url "$server"} --quiet -- "$@" <&5
