"""Data that envs share is stored once, travels once for each worker, and stays shared."""

import pickle

import numpy as np
import psutil
import pytest

import ringstep
import tables
from compare import assert_same
from on_system import QUICKEST
from state_envs import Holder

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
MIB = 2**20


@pytest.mark.parametrize("workers", [0, 2])
def test_a_modules_data(workers):
    with ringstep.make_vec(tables.Market, 8, num_workers=workers) as envs:
        envs.reset(seed=0)
        saved = pickle.dumps(envs.snapshot())
        assert 2 * MIB < len(saved) < 2.5 * MIB
    with ringstep.make_vec(tables.Market, 8, num_workers=1) as envs:
        envs.restore(pickle.loads(saved))
        assert all(envs.call("shares"))


def test_a_module_with_other_data_leaves_each_env_a_copy_of_the_saved():
    def edit():
        tables.PRICES[5], tables.LEVELS[7]["goal"] = -1, -1

    with ringstep.make_vec(tables.Market, 2, num_workers=0) as envs:
        envs.reset(seed=0)
        saved = envs.snapshot()
    with ringstep.make_vec(
        tables.Market, 2, num_workers=1, vector_kwargs={"initializer": edit}
    ) as envs:
        envs.restore(saved)
        seen = envs.apply(
            lambda env: (env.prices[0], env.level["goal"], env.level is env.levels[7])
        )
        assert seen == [(tables.PRICES[5], 7, True)] * 2
        assert envs.apply(lambda env: tables.PRICES[5]) == [-1] * 2


@pytest.mark.parametrize("options", [{"context": QUICKEST}, {"num_workers": 0}])
def test_what_a_factory_has_captured(options):
    array, rows = np.random.default_rng(0).random(MIB // 8), [[at, -at] for at in range(50_000)]

    def make():
        return Holder(
            array=array,
            rows=rows,
            shares=lambda env: np.shares_memory(env.array, array) and env.rows is rows,
        )

    with ringstep.AsyncVectorEnv([make] * 4, **options) as envs:
        envs.reset(seed=0)
        saved = envs.snapshot()
        assert len(pickle.dumps(saved)) < 2 * MIB
        envs.restore(saved)
        assert all(envs.apply(lambda env: env.shares(env)))


def test_a_write_to_it_is_saved_and_undone():
    rows = [[at] for at in range(2000)]
    with ringstep.ShmVectorEnv([lambda: Holder(rows=rows)] * 2, num_workers=1) as envs:
        envs.reset(seed=0)
        clean = envs.snapshot()
        envs.apply(lambda env: env.rows[3].append(9), env_ids=[1])
        written = envs.snapshot()
        for saved, last in (clean, [3]), (written, [3, 9]), (clean, [3]):
            envs.restore(saved)
            assert envs.apply(lambda env: env.rows[3]) == [[3], last]


@pytest.mark.parametrize("how", ["set_attr", "restore"])
def test_one_value_or_state_is_kept_once_and_each_env_gets_its_own(how):
    value = np.random.default_rng(0).random(MIB)  # 8 MiB
    with ringstep.make_vec(Holder, 48, num_workers=2, max_restarts=1) as envs:
        envs.reset(seed=0)
        envs.envs[0].value = value
        saved, before = envs.snapshot([0]), psutil.Process().memory_info().rss
        envs.set_attr("value", value) if how == "set_attr" else envs.restore(saved, range(48))
        assert psutil.Process().memory_info().rss - before < 12 * value.nbytes
        envs.apply(lambda env: env.value.fill(0), env_ids=[0])
        assert_same(envs.envs[1].value, value)
