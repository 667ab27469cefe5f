# Actions are pinned by commit, so something has to move the pins.
version: 2
updates:
  - package-ecosystem: github-actions
    directories: [/, /.github/actions/toolchain]
    schedule: {interval: monthly}
