#!/usr/bin/env bash
# A short run of `./dev soak`.
exec python tests/soak.py --steps 300000 --kills 100 --pools 20 --trials 1
