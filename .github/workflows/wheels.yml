# Builds and tests the wheels on real machines. Its settings are under [tool.cibuildwheel] in
# pyproject.toml. It publishes nothing: the wheels are the run's artifacts.
name: wheels

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install "cibuildwheel>=3.3,<5"
      - run: cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: dist/*.whl

  # What Wine and an emulator cannot show: Windows itself, macOS, and ARM's memory order.
  tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04-arm, port: aarch64, cc: gcc, cxx: g++ }
          - { os: windows-2025, port: windows, cc: gcc, cxx: g++ }
          - { os: macos-15, port: posix, cc: clang, cxx: clang++ }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    env:
      CC: ${{ matrix.cc }}
      CXX: ${{ matrix.cxx }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install "pip>=25.1"
      - run: pip install --group build --group test
      - run: cmake -S . -B build -G Ninja -DRINGSTEP_PYTHON=ON -DRINGSTEP_BENCHMARKS=OFF -DPython_EXECUTABLE="$(command -v python)"
      - run: cmake --build build
      - run: ctest --test-dir build --output-on-failure --timeout 120 --repeat until-fail:20
      - name: The short list of Python tests
        run: |
          python -c "import os, site; print(*map(os.path.abspath, ['build/python', 'tests/ports']), sep='\n', file=open(site.getsitepackages()[-1] + '/ringstep.pth', 'w'))"
          python -m pytest -p leave_out --port ${{ matrix.port }} --short

  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: source
          path: dist/*.tar.gz
