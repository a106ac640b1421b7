"""Each release's C programs, built with its own headers, and its C++ ones, built with today's."""

import contextlib
import ctypes
import re
import subprocess
import sys

import c_abi
import gymnasium as gym
import numpy as np
import pytest

import ringstep

# Seed i starts i cells into a corridor of five.
RETURNS = "returns: -5 -4 -3 -2\n"


def run(*command, **options):
    done = subprocess.run(command, text=True, capture_output=True, **options)
    if done.returncode != 0:
        raise AssertionError(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


@contextlib.contextmanager
def edited(include, pattern, replacement):
    """Changes the one installed header that has the pattern, and restores it."""
    [header] = [path for path in include.rglob("*.h*") if re.search(pattern, path.read_text())]
    original = header.read_text()
    header.write_text(re.sub(pattern, replacement, original))
    try:
        yield
    finally:
        header.write_text(original)


def check_c_headers(release, prefix):
    source = c_abi.assertions(release / "include", prefix / "include")
    run("cc", "-std=gnu11", "-fsyntax-only", f"-I{prefix}/include", "-xc", "-", input=source)


def test_todays_c_headers_keep_every_field_constant_and_prototype(release, prefix):
    check_c_headers(release, prefix)


@pytest.mark.parametrize(
    ("pattern", "replacement", "complaint"),
    [
        (r"uint8_t keep_global_seeds;", "", "no member named .keep_global_seeds"),
        (r"uint8_t keep_global_seeds;", r"\g<0> uint8_t novelty;", "novelty is new, and lies"),
        (r"uint32_t max_restarts;", "int32_t max_restarts;", "max_restarts has another type"),
        (r"double low, high;", "double high, low;", "ringstep_tensor.low has moved"),
        (r"RINGSTEP_DISCRETE,", "RINGSTEP_DISCRETE = 5,", "RINGSTEP_DISCRETE has another value"),
        (r"FOREVER \(-1.0\)", "FOREVER (-2.0)", "RINGSTEP_FOREVER has changed"),
        (r"int64_t ringstep_error_env", "int ringstep_error_env", "has another prototype"),
    ],
    ids=["removed", "in padding", "retyped", "moved", "enumerator", "macro", "prototype"],
)
def test_the_check_fails_for_a_changed_c_header(release, prefix, pattern, replacement, complaint):
    with (
        edited(prefix / "include", pattern, replacement),
        pytest.raises(AssertionError, match=complaint),
    ):
        check_c_headers(release, prefix)


def test_the_check_passes_for_a_c_struct_that_grew_at_its_end(release, prefix):
    with edited(prefix / "include", r"\} ringstep_options;", r"uint64_t novelty; \g<0>"):
        check_c_headers(release, prefix)


def test_todays_library_exports_every_function(release, prefix):
    library = ctypes.CDLL(prefix / "lib" / "libringstep.so.1")
    names = c_abi.exported(release / "include")
    assert {"ringstep_error_message", "ringstep_serve"} < names
    assert [name for name in names if not hasattr(library, name)] == []


@pytest.fixture(scope="module")
def c(release, prefix, tmp_path_factory):
    """The folder of the built C programs. They see today's library, and none of today's headers."""
    out = tmp_path_factory.mktemp("c")
    library = [prefix / "lib" / "libringstep.so.1", f"-Wl,-rpath,{prefix}/lib"]
    for source in release.rglob("*.c"):
        cc = ["cc", "-std=c99", f"-I{release}/include", source]
        if "ringstep_env_entry" in source.read_text():
            run(*cc, "-shared", "-fPIC", "-o", out / f"lib{source.stem}.so")
        else:
            run(*cc, *library, "-o", out / source.stem)
    return out


def test_a_c_program_steps_a_plug_in(c):
    assert run(c / "caller", c / "libcorridor.so") == RETURNS


def test_ctypes_steps_a_plug_in(release, c):
    assert run(sys.executable, release / "examples" / "caller.py", c / "libcorridor.so") == RETURNS


def test_python_steps_a_c_plug_in(c):
    with ringstep.make_vec(c / "libcorridor.so", 2, length=2) as envs:
        assert envs.reset(seed=0)[0].tolist() == [[0], [0.5]]
        obs, rewards, terminated, _, infos = envs.step([1, 1])
        assert (obs.tolist(), rewards.tolist()) == ([[0.5], [1]], [-1, -1])
        assert (terminated.tolist(), infos["outcome"][1]) == ([False, True], "arrived")
        envs.set_attr("length", [3, 4])
        assert envs.get_attr("length") == (3, 4)


def test_a_plug_ins_failure_is_a_runtime_error(release, tmp_path):
    source = (release / "examples" / "corridor.c").read_text().replace("ENV_INVALID", "ENV_FAILED")
    plug_in = tmp_path / "libfailing.so"
    run("cc", "-shared", "-fPIC", f"-I{release}/include", "-xc", "-", "-o", plug_in, input=source)
    with pytest.raises(RuntimeError, match="length must be a positive integer") as caught:
        ringstep.make_vec(plug_in, length=0)
    assert isinstance(caught.value, ringstep.EnvError)


def test_python_steps_a_c_program_that_serves(c):
    with ringstep.make_vec([c / "thermostat", "5"], 3, num_workers=2) as envs:
        heating = np.array([[0.0], [1.0], [4.0]])
        envs.reset()
        for steps in range(1, 10):
            np.testing.assert_allclose(envs.step(heating)[0], 5 + 4 * heating * (1 - 0.75**steps))


def test_a_c_program_steps_half_cheetah_as_gymnasium_does(c):
    rows = run(c / "half_cheetah", sys.executable).splitlines()[1:]
    reference = gym.make_vec("HalfCheetah-v5", 2, vectorization_mode="sync")
    reference.reset(seed=7)
    for _ in range(20):
        obs, rewards, _, _, infos = reference.step(np.full((2, 6), 0.5, np.float32))
    expected = np.stack([[0, 1], obs[:, 0], rewards, infos["x_position"]], axis=1)
    np.testing.assert_array_equal(np.loadtxt(rows), expected)


def test_the_c_programs_that_check_themselves_pass(release, c):
    for source in release.glob("programs/*.c"):
        assert run(c / source.stem) == "passed\n"


@pytest.fixture(scope="module")
def cpp(release, prefix, tmp_path_factory):
    """A build folder for each of the release's CMake projects, which find today's installation."""
    out = tmp_path_factory.mktemp("cpp")
    for project in (path.parent for path in release.glob("*/CMakeLists.txt")):
        build = out / project.name
        run("cmake", "-GNinja", "-S", project, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
        run("cmake", "--build", build)
    return out


def test_a_cpp_program_uses_eigen_and_actor_threads(cpp):
    printed = run(cpp / "examples" / "example_tour", cpp / "examples" / "libcorridor.so")
    assert printed == "worst CartPole return: 500\n" + RETURNS


def test_python_steps_a_cpp_plug_in(cpp):
    with ringstep.make_vec(cpp / "examples" / "libspring.so", stiffness=2) as envs:
        envs.reset(options={"position": 0.5})
        obs, rewards, _, _, infos = envs.step(np.array([[-1]], np.float32))
        velocity = (-1 - 2 * 0.5) / 8
        position = 0.5 + velocity / 8
        assert (obs["position"].item(), obs["velocity"].item()) == (position, velocity)
        assert (rewards.tolist(), infos["tension"].item()) == ([[-position, -1]], 2 * position)


def test_the_cpp_programs_that_check_themselves_pass(release, cpp):
    for source in release.glob("programs/*.cpp"):
        assert run(cpp / "programs" / source.stem) == "passed\n"


@pytest.mark.parametrize("release", ["e71aa3f"], indirect=True)
def test_the_check_fails_without_a_cpp_member(cpp, prefix):
    with (
        edited(prefix / "include", r"bool uncast_actions\b[^;]*;", ""),
        pytest.raises(AssertionError, match=r"no member named .uncast_actions"),
    ):
        run("cmake", "--build", cpp / "programs")
