name: tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # Debian, for the packages that .ci/run names. The Slurm cluster, the mounts and Apptainer need
    # a root that may make namespaces; without one their tests fail.
    container:
      image: debian:12
      options: --privileged --init --shm-size 2g --volume /dev:/dev
    steps:
      - name: Install Python and git
        run: |
          apt-get update -qq
          apt-get install -qq --no-install-recommends bzip2 ca-certificates curl git procps python3 python3-venv
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
        env:
          DEBIAN_FRONTEND: noninteractive
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # In /usr/local/bin, where the tests that run as an ordinary user find it too.
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
          generate-run-shell: false
      - name: Install the other system packages, and call tests/run
        run: .ci/run
