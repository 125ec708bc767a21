name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    # The oldest Python that the package supports, and root, so that .ci/run can install system packages.
    container: python:3.11-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  windows:
    runs-on: windows-2025
    timeout-minutes: 60
    env:
      WORKBENCH_TEST_SHARE: \\localhost\C$\Windows\Temp
      WORKBENCH_TEST_DOTNET: 1 # builds and runs the C# samples with their NuGet packages
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13" # the installer's
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: "8.0"
      - run: python installer/bootstrap.py test
