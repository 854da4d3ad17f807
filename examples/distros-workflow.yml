# Copy to .github/workflows/distros.yml, and pin the actions to commits. Once a week, it
# syncs each named distribution from its real hosts, and so shows a layout or a key that has changed.
name: distros
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  names:
    runs-on: ubuntu-latest
    outputs:
      names: ${{ steps.list.outputs.names }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: CGO_ENABLED=0 go build -o depcheck ./cmd/depcheck
      - id: list
        run: echo "names=$(./depcheck corpus sync --list | jq -Rcn '[inputs | split(" ")[0]][1:]')" >>"$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        with:
          name: depcheck
          path: depcheck

  sync:
    needs: names
    runs-on: ubuntu-latest
    # Debian's mirror and keys are those of the machine's apt.
    container: ${{ startsWith(matrix.name, 'debian-') && 'debian:stable' || '' }}
    strategy:
      fail-fast: false
      max-parallel: 4
      matrix:
        name: ${{ fromJSON(needs.names.outputs.names) }}
    env:
      NAME: ${{ matrix.name }}
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: depcheck
      - run: chmod +x depcheck
      - run: ./depcheck corpus sync "$NAME" --corpus tried.corpus
      - run: ./depcheck show task_struct.pid --corpus tried.corpus
