"""Today's package has each release's recorded surface."""

import inspect

import pytest
import python_surface
import samples

import ringstep


@pytest.fixture(scope="module")
def breaks(release):
    """Gives a function that compares the release with the package as it is at that moment."""
    released = python_surface.read(release / "python.txt")
    errors, command = samples.raised_errors(), list(python_surface.of_command())
    with samples.returned_objects() as objects:
        yield lambda: python_surface.breaks(
            released,
            [
                *python_surface.of_modules(released),
                *python_surface.of_objects(objects),
                *python_surface.of_errors(errors),
                *command,
            ],
        )


def test_nothing_that_was_released_is_gone_or_changed(breaks):
    found = breaks()
    assert not found, "\n".join(f"{subject}: {how}" for subject, how in found.items())


@pytest.mark.parametrize("name", ["run_episodes", "Batch.obs", "sb3.as_sb3"])
def test_the_check_fails_without_a_name(breaks, monkeypatch, name):
    monkeypatch.delattr(f"ringstep.{name}")
    assert f"ringstep.{name}" in breaks()


def test_the_check_fails_with_another_default(breaks, monkeypatch):
    monkeypatch.setattr(inspect.unwrap(ringstep.make_vec), "__defaults__", (2,))
    assert "num_envs=2" in breaks()["ringstep.make_vec"]


def test_the_check_passes_with_a_new_name(breaks, monkeypatch):
    before = breaks()
    monkeypatch.setattr(ringstep, "novelty", lambda: None, raising=False)
    monkeypatch.setattr(ringstep, "__all__", [*ringstep.__all__, "novelty"])
    assert breaks() == before


@pytest.mark.parametrize(
    ("released", "today", "compatible"),
    [
        ("(a, *, b=1)", "(a=0, c=2, *, d=3, b=1)", True),
        ("(a, *, b=1)", "(a, b=1)", True),
        ("(a, **pool_options)", "(a, *, b=1, **pool_options)", True),
        ("(a, **kwargs)", "(a, *, b=1, **kwargs)", False),
        ("(a, /, **kwargs)", "(a, **kwargs)", False),
        ("(a, **pool_options)", "(a)", False),
        ("(a, *args)", "(a, b=1, *args)", False),
        ("(a, *args)", "(a)", False),
        ("(a, b)", "(b, a)", False),
        ("(a, b=1)", "(a, c=1)", False),
        ("(a, b=1)", "(a, *, b=1)", False),
        ("(a, b=None)", "(a, b)", False),
        ("(a)", "(a, /)", False),
        ("(a)", "(a, *, b)", False),
    ],
)
def test_a_signature_may_gain_only_optional_parameters(released, today, compatible):
    assert bool(python_surface.takes_every_call("f", released, today)) == compatible
