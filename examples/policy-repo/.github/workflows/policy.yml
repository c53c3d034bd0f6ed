name: Policy
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      - run: go install github.com/wirelatch/wirelatch/cmd/wirelatch@latest
      # HEAD is the pull request merged into its base, which is its first parent.
      - uses: ./.github/actions/policy-review
        with:
          base: HEAD^1
          token: ${{ github.token }}
