# The defaults of iris-batch. A flag overrides the environment, which overrides --config FILE,
# which overrides this file. A file of your own needs only the keys that it changes.
# The organization and the token are never set in a file.

# A remote is GITHUB_URL/OWNER/NAME.git. Plain http:// is accepted for loopback only.
github_url: https://github.com
# null: derived from github_url.
graphql_url: null
# A PEM file, or a directory, of the CA certificates to trust. null: those that git trusts.
ca_bundle: null

# git runs `git ls-remote --heads`. http speaks the same protocol directly and is checked against
# git on every run; it is faster.
reader: git

# How many repositories are read at once. 16 is the most that GitHub is known to accept.
parallelism: 16
# How many are read at once after a read was throttled. A value above parallelism has no effect.
fallback_parallelism: 8

# The time limit in seconds for one attempt at a repository, or at a page of the listing. A clone
# of `foreach` that receives next to nothing for this long is tried again.
timeout: 60
# The most tries for one repository. If 20% of reads fail, 5 attempts lose 1 repository in 3,000.
attempts: 5
# The time limit in seconds for a cycle, which is one run of `iris-batch snapshot`. The workflow's
# job and its token last an hour, and this leaves time to keep the result.
deadline: 3300
# How many seconds to wait for one outage to end, while the server is down, hanging or throttling.
# `foreach` waits as long.
patience: 360
# A cycle with more failed repositories than this exits with 3. null: no limit.
max_failures: null

# What is left out is counted, and not read.
archived: true
forks: true
# An internal repository is private too.
private: true
# Globs on the bare name, in any letter case, such as ["api-*"]. An empty include keeps every
# name, and exclude wins.
include: []
exclude: []

# true: a bar. false: no progress. null: a bar on a terminal, an occasional line elsewhere.
progress: null
