#!/bin/sh
# Keeps a mirror of each repository in mirrors/GITHUB_ID, and runs a command in each that changed.
#
#   usage: mirror.sh SNAPSHOT [COMMAND [ARGUMENT...]]
#
# SNAPSHOT is a file, or - for stdin. The mirrors and baseline.jsonl are kept in the current
# directory. COMMAND runs inside the bare mirror, with REPOSITORY and REPOSITORY_ID set. If it
# fails, that repository stays pending, the others are still handled, and the status is 1.
#
# git uses the token in GH_TOKEN or GITHUB_TOKEN, or else your own git credentials.
# MAX_REMOVALS (default 20) limits how many mirrors one run may delete.
set -u

if [ "$#" -eq 0 ]; then
  echo "usage: $0 SNAPSHOT [COMMAND [ARGUMENT...]]" >&2
  exit 2
fi

scratch=$(mktemp -d) || exit 2
unrecorded= # The mirror that is being worked on, if the baseline does not know it yet.

# A repository that was never recorded is never listed as removed, so its mirror would stay forever.
drop_unrecorded_mirror() {
  [ -z "$unrecorded" ] || rm -rf "$unrecorded"
  unrecorded=
}
trap 'drop_unrecorded_mirror; rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

remote_git() {
  if [ -n "${GH_TOKEN:-${GITHUB_TOKEN:-}}" ]; then
    # shellcheck disable=SC2016 # git's helper expands the token, so that it is in no argument.
    helper='!printf "username=x-access-token\npassword=%s\n" "${GH_TOKEN:-$GITHUB_TOKEN}" #'
    server=$(printf '%s\n' "$url" | cut -d/ -f1-3)
    set -- -c credential.helper= -c "credential.$server.helper=$helper" "$@"
  fi
  GIT_TERMINAL_PROMPT=0 git "$@"
}

update_mirror() {
  if [ ! -d "$mirror" ]; then
    remote_git clone --quiet --mirror -- "$url" "$mirror"
    return
  fi
  git --git-dir="$mirror" config remote.origin.url "$url" &&
    remote_git --git-dir="$mirror" fetch --quiet --prune origin &&
    head=$(remote_git --git-dir="$mirror" ls-remote --symref origin HEAD) || return
  # A fetch does not notice that the default branch has changed.
  default_branch=$(printf '%s\n' "$head" | awk '$1 == "ref:" && $3 == "HEAD" { print $2 }')
  [ -z "$default_branch" ] || git --git-dir="$mirror" symbolic-ref HEAD "$default_branch"
}

handle_change() {
  case $change in
    removed) rm -rf "$mirror" ;;
    renamed) [ ! -d "$mirror" ] || git --git-dir="$mirror" config remote.origin.url "$url" ;;
    *)
      update_mirror || return
      [ "$#" -eq 0 ] || (cd "$mirror" && REPOSITORY=$name REPOSITORY_ID=$id "$@")
      ;;
  esac
}

# ack must get the very snapshot that the list came from, so this run keeps a copy of its own.
snapshot=$scratch/snapshot.jsonl
cat -- "$1" > "$snapshot" || exit 2
shift
# The command runs in another directory, so a relative path to it is made absolute.
case ${1:-} in
  /*) ;;
  */*) program=$PWD/$1 && shift && set -- "$program" "$@" ;;
esac

iris-batch diff --baseline baseline.jsonl "$snapshot" --format todo \
  --max-removals "${MAX_REMOVALS:-20}" --quiet > "$scratch/todo.tsv" || exit
# Records that the other repositories are up to date, even if nothing is pending.
iris-batch ack --baseline baseline.jsonl "$snapshot" - < /dev/null || exit

status=0
while read -r change id name url <&3; do
  mirror=mirrors/$id
  [ "$change" != added ] || unrecorded=$mirror
  if handle_change "$@" < /dev/null 3<&-; then
    unrecorded=
    iris-batch ack --baseline baseline.jsonl "$snapshot" "$id" || status=1
  else
    echo "mirror.sh: $name failed, and stays pending" >&2
    drop_unrecorded_mirror
    status=1
  fi
done 3< "$scratch/todo.tsv"

# A snapshot that is not whole may hide changes, and a pipe hides its status.
if ! iris-batch diff --baseline baseline.jsonl "$snapshot" --format summary 2> /dev/null | grep -q '"whole":true'; then
  echo "mirror.sh: the snapshot is not whole, so some changes may not be listed yet" >&2
  status=1
fi
exit "$status"
