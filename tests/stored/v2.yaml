github_url: https://git.example.com
graphql_url: https://api.example.com/graphql
ca_bundle: .
reader: http
parallelism: 12
fallback_parallelism: 4
timeout: 7.5
attempts: 5
deadline: 900
max_failures: 0
archived: false
forks: no
include: [api-*, 007]
exclude:
  - "*-old"
progress: false
patience: 120
