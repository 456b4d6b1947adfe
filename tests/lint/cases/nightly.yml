name: nightly
on:
  schedule:
    - cron: "0 3 * * *"
jobs:
  package:
    runs-on: ubuntu-latest
    env:
      GIT_TERMINAL_PROMPT: "0"
    strategy:
      matrix:
        system: [amd64, arm64]
    steps:
      - uses: actions/checkout@v4
      - name: Describe the build
        run: |
          echo "Run ${{ github.run_id }} at $(date -u) on ${{ matrix.system }}"
          echo "You are building from a clean tree:"
          git status --short
      - run: make dist
