# Copy to .github/workflows/depcheck.yml, and pin the action to a commit.
name: depcheck
on: [push, pull_request]

permissions:
  actions: read # for the upload to code scanning, in a private repository
  contents: read
  security-events: write

jobs:
  depcheck:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: make # builds the eBPF objects
      - uses: depcheck/depcheck@main
        with:
          files: build/*.bpf.o
          kernels: ">=5.10"
