"""Runs a port's C++ tests: cpp_tests.py SYSTEM [--short].

Each test of the Linux build must be among them, or be listed in inapplicable.toml. The short
form has only those of shm/, which holds all that differs between systems.
"""

import json
import os
import re
import subprocess
import sys

import inapplicable


def tests_in(build):
    listing = subprocess.check_output(["ctest", "--test-dir", build, "--show-only=json-v1"])
    return {test["name"] for test in json.loads(listing)["tests"]}


def main(system, short):
    folder = f"build-{system}" + "/tests/shm" * short
    everywhere, here = tests_in("build" + "/tests/shm" * short), tests_in(folder)
    left_out = {}
    for pattern, reason in inapplicable.reasons(system, "cpp").items():
        names = [name for name in everywhere if inapplicable.matches(name, pattern)]
        if not names and not short:
            sys.exit(f"inapplicable.toml lists {pattern}, and there is no such test")
        left_out |= dict.fromkeys(names, reason)
    if missing := sorted(everywhere - here - left_out.keys()):
        sys.exit(
            f"the build for {system} lacks tests that inapplicable.toml does not list: {missing}"
        )
    print(*inapplicable.summary(list(left_out.values())), sep="\n", flush=True)

    excluded = "|".join(f"^{re.escape(name)}$" for name in here & left_out.keys()) or "^$"
    options = ["--output-on-failure", "--no-tests=error", "--timeout", "120", "--progress"]
    command = [
        "ctest",
        "--test-dir",
        folder,
        "--parallel",
        str(os.cpu_count()),
        *options,
    ]
    sys.exit(subprocess.call([*command, "--exclude-regex", excluded]))


if __name__ == "__main__":
    main(sys.argv[1], short="--short" in sys.argv)
