# For a tag such as v0.1.0: tests it, and publishes the tarballs, the .debs and an image for x86-64 and Arm.
# The release stays a draft until all of them are there.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  TAG: ${{ github.ref_name }}
  GH_REPO: ${{ github.repository }}

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    container:
      image: rust:1.100-bookworm
      # The tests start servers, and something must reap those that they kill.
      options: --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - name: Check that the tag is the program's version
        run: grep -Fx "version = \"${TAG#v}\"" Cargo.toml
      - run: make test

  draft:
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - run: gh release create "$TAG" --draft --verify-tag --notes "CHANGELOG.md lists the changes and any upgrade steps."

  package:
    needs: draft
    strategy:
      matrix:
        include:
          - { architecture: amd64, runner: ubuntu-24.04 }
          - { architecture: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      # The packages run wherever the C library is as new as the one that they were built on.
      - name: Build the packages on Debian 12
        run: docker run --rm --volume "$PWD:/src" --workdir /src rust:1.100-bookworm make package
      - name: Upload the packages
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release upload "$TAG" --clobber target/release/packages/*
      - name: Push an image of the same program
        env:
          GH_TOKEN: ${{ github.token }}
          ARCHITECTURE: ${{ matrix.architecture }}
        run: |
          tar -xf target/release/packages/*.tar.gz -C "$RUNNER_TEMP" --strip-components 1
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx build --file docker/Dockerfile --build-context "build=$RUNNER_TEMP/bin" \
            --tag "ghcr.io/${GH_REPO,,}:${TAG#v}-$ARCHITECTURE" --push .

  publish:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - name: Give the two images one name
        run: |
          image=ghcr.io/${GH_REPO,,} version=${TAG#v}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$image:$version" --tag "$image:latest" "$image:$version"-{amd64,arm64}
      - name: Add the checksums, and publish
        run: |
          gh release download "$TAG" --pattern 'pgaq*'
          sha256sum pgaq* >SHA256SUMS
          gh release upload "$TAG" --clobber SHA256SUMS
          gh release edit "$TAG" --draft=false
