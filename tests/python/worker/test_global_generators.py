"""Each env has the global generators of `random`, NumPy and PyTorch to itself."""

import functools
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from random import random as bound_early

import gymnasium as gym
import numpy as np
import pytest

import ringstep
from compare import assert_same
from facts import in_order, naming
from on_system import QUICKEST

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def from_torch():
    import torch  # in the middle of a step

    return torch.randn(1).item() + torch.rand(1, dtype=torch.float64).item()


def in_a_thread():
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(np.random.random, 700).result().sum()


def undone():
    state = np.random.get_state()
    number = np.random.random()
    np.random.set_state(state)
    return number + np.random.random()


DRAWS = {
    "random": lambda: random.random() + random.randrange(2**40),
    "a name that was imported": lambda: bound_early(),
    "random's leftover normal": lambda: random.gauss(),
    "numpy": lambda: np.random.randint(9) + np.random.random(700).sum(),
    "numpy's leftover normal": lambda: np.random.normal(),
    "numpy's own object": lambda: np.random.mtrand._rand.random(),
    "a thread": in_a_thread,
    "get_state": undone,
    "torch": from_torch,
}


class Draws(gym.Env):
    """Its first draw is in its third step."""

    observation_space = action_space = gym.spaces.Discrete(1)

    def __init__(self, names=(), seed=None, seeds_in_reset=False):
        self.names, self.seeds_in_reset, self.time = names, seeds_in_reset, 0
        if seed is not None:
            np.random.random()
            np.random.seed(seed), random.seed(seed)

    def reset(self, *, seed=None, options=None):
        if self.seeds_in_reset:
            np.random.seed(seed), random.seed(seed)
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        info = {name: DRAWS[name]() for name in self.names if self.time >= 3}
        return 0, sum(info.values(), 0.0), False, False, info


def steps(envs, count=5):
    return [envs.step(np.zeros(envs.num_envs, int))[4] for _ in range(count)]


def run(envs, seed=0):
    with envs:
        envs.reset(seed=seed)
        return steps(envs)


WITHOUT_TORCH = [name for name in DRAWS if name != "torch"]


@pytest.mark.parametrize(
    "names", [WITHOUT_TORCH, WITHOUT_TORCH[::-1], WITHOUT_TORCH[2::2], ["torch"]]
)
def test_episodes_follow_from_each_envs_seed_alone(names):
    runs = [run(ringstep.make_vec(Draws, 3, names=names, num_workers=each)) for each in (1, 2)]
    assert_same(runs[0], runs[1])
    shifted = run(ringstep.make_vec(Draws, 2, names=names, num_workers=1), seed=1)
    for name in names:
        assert len({each for info in runs[0][2:] for each in info[name]}) == 9
        assert_same(shifted[-1][name], runs[0][-1][name][1:])


@pytest.mark.parametrize("how", ["seed", "seeds_in_reset"])
def test_envs_that_seed_them_get_what_they_do_in_processes_of_their_own(how):
    factories = [functools.partial(Draws, WITHOUT_TORCH, **{how: rank + 1}) for rank in range(3)]
    original = gym.vector.AsyncVectorEnv(factories, context=QUICKEST)
    original.reset(seed=0)
    expected = steps(original)
    original.close()
    assert_same(run(ringstep.ShmVectorEnv(factories, num_workers=1)), expected)
    assert_same(run(ringstep.AsyncVectorEnv(factories, context=QUICKEST, num_workers=2)), expected)


def test_without_seeding_they_differ_unless_an_initializer_seeds_them():
    def first(workers, initializer=None):
        options = {"seed_globals": False, "vector_kwargs": {"initializer": initializer}}
        return run(ringstep.make_vec(Draws, 2, names=["numpy"], num_workers=workers, **options))[2][
            "numpy"
        ].tolist()

    assert len({*first(1), *first(1)}) == 4
    seeded = [first(workers, lambda: np.random.seed(3)) for workers in (1, 2)]
    assert seeded[0] == seeded[1] and len(set(seeded[0])) == 2


def test_calls_draw_from_the_envs_own_and_a_policy_does_not():
    def policy(observations, env_ids):
        np.random.normal(), random.gauss()
        return 0 * env_ids

    with ringstep.make_vec(Draws, 2, names=WITHOUT_TORCH, num_workers=1) as envs:
        envs.reset(seed=0)
        expected = envs.rollout(np.zeros((5, 2), int)).rewards
        envs.reset(seed=0)
        assert_same(envs.rollout(policy=policy, steps=5).rewards, expected)
        envs.reset(seed=0)
        envs.apply(lambda _: np.random.seed(1), env_ids=[0])
        assert (envs.rollout(np.zeros((5, 2), int)).rewards[-1] == expected[-1]).tolist() == [
            False,
            True,
        ]


@pytest.mark.parametrize("before", [0, 3, 4])
@pytest.mark.parametrize("names", [WITHOUT_TORCH, pytest.param(["torch"], marks=pytest.mark.heavy)])
def test_a_snapshot_holds_them(before, names):
    make = functools.partial(ringstep.make_vec, Draws, 2, names=names)
    with make(num_workers=1) as envs, make(num_workers=2) as other:
        envs.reset()
        steps(envs, before)
        saved, expected = envs.snapshot(), steps(envs)
        assert (len(pickle.dumps(saved)) < 5000) == (before == 0)
        for each in other, envs:
            each.restore(saved)
            assert_same(steps(each), expected)


def test_envs_in_the_caller_use_its_generators_and_save_those_that_they_have_used():
    with ringstep.make_vec(Draws, 2, names=["numpy's leftover normal"], num_workers=0) as envs:
        np.random.seed(4)
        envs.reset(seed=0)
        assert_same(
            steps(envs, 3)[2]["numpy's leftover normal"], np.random.RandomState(4).normal(size=2)
        )
        saved, expected = envs.snapshot(), steps(envs)
        random.random()
        untouched = random.getstate()
        envs.restore(saved)
        assert_same(steps(envs), expected)
        assert random.getstate() == untouched
    with (
        ringstep.make_vec(Draws, 2, names=["numpy's leftover normal"]) as envs,
        pytest.raises(
            ValueError, match=naming("numpy.random", in_order("restore", "num_workers=0"))
        ),
    ):
        envs.restore(saved)


def test_a_workers_snapshot_goes_on_in_the_caller_and_leaves_its_generators_alone():
    make = functools.partial(ringstep.make_vec, Draws, 2, names=["numpy", "random"])
    with make(num_workers=1) as envs, make(num_workers=0) as here:
        envs.reset(seed=0)
        steps(envs, 3)
        here.restore(envs.snapshot())
        np.random.seed(4)
        assert_same(steps(here), steps(envs))
        assert np.random.random() == np.random.RandomState(4).random()


def test_a_constructors_seed_counts_though_it_is_the_processs_own():
    def seed():
        np.random.seed(42)

    def make():
        seed()
        return Draws(["numpy's own object"])

    infos = run(ringstep.ShmVectorEnv([make] * 2, num_workers=1, initializer=seed))
    assert infos[2]["numpy's own object"].tolist() == [np.random.RandomState(42).random()] * 2


def test_a_workers_env_that_has_not_drawn_goes_on_in_the_caller():
    make = functools.partial(ringstep.make_vec, Draws, 2, names=["random", "numpy"])
    with make(num_workers=1) as envs, make(num_workers=0) as local:
        envs.reset(seed=0)
        saved, expected = envs.snapshot(), steps(envs)
        local.restore(saved)
        assert_same(steps(local), expected)


def test_a_module_that_seeds_them_as_a_factory_imports_it_leaves_the_envs_different(
    tmp_path, monkeypatch
):
    (tmp_path / "seeding.py").write_text(
        "import numpy as np; np.random.seed(0); X = np.random.rand()"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def make():
        env = Draws()
        env.constant, env.drawn = __import__("seeding").X, np.random.random()
        return env

    def drawn(workers):
        with ringstep.ShmVectorEnv([make] * 2, num_workers=workers) as envs:
            assert envs.get_attr("constant") == (np.random.RandomState(0).rand(),) * 2
            return envs.get_attr("drawn")

    assert (packed := drawn(1)) == drawn(2) and packed[0] != packed[1]
