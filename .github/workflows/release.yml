# A tag such as v1.2.3 is tested, packed for each system, and published. Run by
# hand, this does all but publish.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  VERSION: ${{ github.ref_type == 'tag' && github.ref_name || '' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    # The tests need Debian's packages, root, and namespaces of their own.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --system --add safe.directory '*'
      - run: .ci/run

  pack:
    strategy:
      matrix:
        # The oldest Linux that is offered, since the program needs its builder's glibc or a newer one.
        system: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      - run: make dist
      - name: Install the package
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y ./dist/*.deb
      - name: Install the tarball
        if: runner.os == 'macOS'
        run: |
          brew install postgresql@17
          echo "WIRELATCH_PG_BIN=$(brew --prefix postgresql@17)/bin" >> "$GITHUB_ENV"
          sudo tar -xzf dist/*.tar.gz -C /usr/local --strip-components 1
      - run: wirelatch demo --once
        working-directory: ${{ runner.temp }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: dist/wirelatch_*
          if-no-files-found: error

  image:
    if: github.ref_type == 'tag'
    needs: [test, pack]
    strategy:
      matrix:
        include:
          - { system: ubuntu-24.04, architecture: amd64 }
          - { system: ubuntu-24.04-arm, architecture: arm64 }
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - env:
          ARCHITECTURE: ${{ matrix.architecture }}
          GH_TOKEN: ${{ github.token }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$VERSION-$ARCHITECTURE
          docker build --build-arg VERSION --tag "$image" .
          docker run --rm "$image" version
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$image"

  publish:
    needs: image
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Join the images under one tag
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$VERSION
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Publish the files
        run: |
          sha256sum wirelatch_* > SHA256SUMS
          flags=(--repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes)
          if [[ $VERSION == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$VERSION" "${flags[@]}" wirelatch_* SHA256SUMS
