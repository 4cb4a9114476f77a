version: 2
updates:
  - package-ecosystem: github-actions
    directory: /
    schedule:
      interval: weekly
    # Every action runs beside the App key, so a new version waits a week for others to vet it.
    cooldown:
      default-days: 7
  - package-ecosystem: pip
    directory: /
    schedule:
      interval: monthly
    versioning-strategy: increase-if-necessary
    exclude-paths: ["requirements/**"]
    cooldown:
      default-days: 7
  # The lock of all that the workflow installs, indirect packages included.
  - package-ecosystem: pip
    directory: /requirements
    schedule:
      interval: weekly
    allow:
      - dependency-type: all
    cooldown:
      default-days: 7
