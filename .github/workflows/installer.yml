name: Installer

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update && sudo apt-get install --yes gcc-mingw-w64-x86-64 libegl1 nsis
      - run: python -m pip install uv --editable .
      - name: The tag names the package's version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(python -c 'import workbench; print(workbench.__version__)')"
      - run: python -m installer.check --requirements-only
      - run: python -m installer.build
      - uses: actions/upload-artifact@v4
        with:
          name: windows
          path: dist/
          compression-level: 0

  try:
    needs: build
    runs-on: windows-2025
    timeout-minutes: 20
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: windows
      - name: Install, and compile the sample
        run: |
          $installer = Start-Process (Get-Item npu-workbench-*.exe).FullName /S -Wait -PassThru
          if ($installer.ExitCode) { exit $installer.ExitCode }
          & "$env:LOCALAPPDATA\Programs\NPU Workbench\bin\workbench.exe" demo

  release:
    needs: try
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: windows
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes --repo "$GITHUB_REPOSITORY" npu-workbench-*
        env:
          GH_TOKEN: ${{ github.token }}
