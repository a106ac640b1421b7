#!/usr/bin/env bash
# Add to exports.txt freely. Taking a name out, or changing what one does, needs a new soname.
set -euo pipefail
readelf --dynamic "$1" | grep -F '[libringstep.so.1]'
nm --dynamic --defined-only --format=just-symbols "$1" | LC_ALL=C sort |
  diff "$(dirname "$0")/exports.txt" -
