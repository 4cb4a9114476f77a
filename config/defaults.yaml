# The defaults of iris-batch. A flag beats the environment, which beats --config FILE, which beats
# this file. A file of your own needs only the keys that it changes.
# The organization and the token are never set in a file.

# A remote is GITHUB_URL/OWNER/NAME.git. Plain http:// is accepted for loopback only.
github_url: https://github.com
# null: derived from github_url.
graphql_url: null
# A PEM file, or a hashed directory, of trusted authorities. null: git's own, for both clients.
ca_bundle: null

# git runs `git ls-remote --heads`. http speaks the same protocol directly and is checked against
# git on every run; it is faster.
reader: git

# Reads in flight. 16 is the most that is known to draw no rejection from GitHub.
parallelism: 16
# The limit from the first throttled read on. It never raises the parallelism.
fallback_parallelism: 8

# Seconds for one attempt: one read, or one page of the listing.
timeout: 60
# Attempts for one repository.
attempts: 5
# Seconds for the cycle. The job and its token last an hour; this leaves time to keep the result.
deadline: 3300
# Seconds for one unbroken pause, while the server is throttling, hanging or down.
patience: 360
# A complete cycle with more failed repositories than this exits with 3. null: no limit.
max_failures: null

# What is left out is counted, and not read.
archived: true
forks: true
# Globs on the bare name, in any letter case, such as ["api-*"]. An empty include keeps every
# name, and exclude wins.
include: []
exclude: []

# true: a bar. false: no progress. null: a bar on a terminal, an occasional line elsewhere.
progress: null
