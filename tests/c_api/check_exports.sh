#!/usr/bin/env bash
# Add to exports.txt freely. Taking a name out, or changing what one does, needs a new soname.
set -euo pipefail
exports() {
  if [[ $1 = *.dll ]]; then
    "$2" --private-headers "$1" | grep -E '^Name\s.* ringstep\.dll$' >&2
    "$2" --private-headers "$1" | sed -n '/^\[Ordinal\/Name Pointer\]/,/^$/s/^\s*\[ *[0-9]*\].* //p'
  else
    readelf --dynamic "$1" | grep -F '[libringstep.so.1]' >&2
    nm --dynamic --defined-only --format=just-symbols "$1"
  fi
}
exports "$@" | LC_ALL=C sort | diff "$(dirname "$0")/exports.txt" -
