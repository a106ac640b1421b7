#!/usr/bin/env bash
# Programs written against each release in tests/release still work, and the check can fail.
# Arguments go to pytest.
exec python -m pytest -q --numprocesses 2 --dist loadfile tests/release "$@"
