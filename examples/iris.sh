#!/bin/sh
# Analyzes a clone with Iris 1.5.0, which sends the results to its server. See docs/recipes.md.
#
#   usage: iris-batch foreach ... --clone --pass-token -- iris.sh
#
# Iris exits with 0 even if it has sent nothing, or only half of its metrics. This script does not.
set -eu

fail() {
  echo "iris.sh: $*" >&2
  exit 1
}

clone=$PWD
if [ ! -d .git ] || [ "$clone" = "$START_DIR" ]; then
  fail "there is no clone. Use foreach with --clone, and without --all-changes."
fi

# No pushed file can be under .git, so a relative folder in PATH or PYTHONPATH finds none from
# there. What is written there is deleted with the clone, even after a kill.
cd "$clone/.git"
mkdir iris
cd iris
export TMPDIR="$PWD"
export IRIS_NO_AUTO_UPDATE=1 # Iris would replace itself while other jobs are using it.

iris auth status | grep '^Server: ' || fail "Iris is not on the PATH, or not logged in."

# Iris splits git's log at these marks, and gives the pieces to git as arguments. So a commit that
# contains them could make git overwrite any file. Iris's longest window is 90 days.
git -C "$clone" log --since=92.days --format='%an %ae %s %b' --name-only --no-renames > commits
if grep -qF -e '<<<SEP>>>' -e '<<<COMMIT>>>' commits; then
  fail "a recent commit contains <<<SEP>>> or <<<COMMIT>>>, which Iris cannot read safely."
fi

# Iris ignores the failures of gh. So it gets this gh, which notes a failed read of pull requests.
cat > gh << 'END'
#!/bin/sh
PATH=${PATH#*:}
case "$1 $2" in
  "pr list" | "api graphql") gh "$@" || { touch "${0%/*}/gh-failed"; exit 1; } ;;
  *) exec gh "$@" ;;
esac
END
chmod +x gh
PATH=$PWD:$PATH

# Try it first, so that half of the metrics do not replace whole ones on the server.
GH_ENTERPRISE_TOKEN=${GH_TOKEN:-} ./gh pr list --repo "$REPOSITORY_URL" --limit 1 --json number > /dev/null ||
  fail "gh cannot read the pull requests. It needs --pass-token, and a token that may read them."

{ iris "$clone" 2>&1 && touch finished; } | tee output

[ -e finished ] || fail "Iris failed."
[ ! -e gh-failed ] || fail "gh failed while Iris was reading the pull requests, so metrics are missing."
# Iris prints some of the clone's file names, so the count below could be misled on its own.
if grep -q '^\[ERROR] Push failed' output; then fail "a push to Iris's server failed."; fi
# Each window must have a run id from the server, or else no commit.
windows=$(grep -c -e '^Pushing to .* done\. (run: [^?]' -e '^No commits found' output) || true
[ "$windows" = 5 ] || fail "Iris has confirmed $windows windows, and not 5."
