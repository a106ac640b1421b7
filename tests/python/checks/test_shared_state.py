"""By default, envs give the results that they give in a process each, or the pool raises."""

import json

import gymnasium as gym
import pytest

import ringstep
import sharing_envs
from on_system import QUICKEST
from packed_envs import ranked
from script_pools import listening, one_core, play, run_script, step
from sharing_envs import READING, SHARING

TOO_MANY = 17  # for a process each, on one core

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


@pytest.fixture(autouse=True)
def envs_would_share_a_worker():
    with one_core():
        yield


def alone(factory, steps):
    """Gymnasium's class would also build an env in this process, and so change its globals."""
    with ringstep.ShmVectorEnv([factory]) as envs:
        return play(envs, steps)[0]


@pytest.mark.parametrize("name", SHARING)
def test_code_that_shares_state_gives_each_env_a_process(name):
    factories = ranked(SHARING[name][0])
    with listening() as heard, ringstep.ShmVectorEnv(factories) as envs:
        assert envs.num_workers == 2
        assert play(envs, 45)[1] == alone(factories[1], 45)
    [text] = heard
    assert text.startswith("log: ")


@pytest.mark.parametrize("name", SHARING)
def test_a_pool_too_large_for_that_raises_before_a_wrong_result(name):
    make, label = SHARING[name]
    with (
        pytest.raises(ringstep.Error, match=f"{label}.*num_workers={TOO_MANY}"),
        ringstep.ShmVectorEnv(ranked(make, TOO_MANY)) as envs,
    ):
        play(envs, {"LateGlobal": 41, "LateVariable": 40}.get(name, 1))


@pytest.mark.parametrize("name", READING)
def test_code_that_only_reads_stays_packed_in_silence(name):
    with listening() as heard, ringstep.ShmVectorEnv(ranked(READING[name])) as envs:
        assert envs.num_workers == 1
        assert len(set(play(envs))) == 1
    assert heard == []


@pytest.mark.parametrize(("cls", "value"), [(sharing_envs.Hardly, 40), (sharing_envs.LoadsOnce, 2)])
def test_a_large_pool_goes_on_while_nothing_really_changes(cls, value):
    with listening() as heard, ringstep.make_vec(cls, TOO_MANY) as envs:
        assert (play(envs), envs.num_workers) == ([value] * TOO_MANY, 1)
    assert heard == []


def test_a_pool_whose_state_is_mixed_up_goes_on_raising():
    with ringstep.make_vec(sharing_envs.ByType, TOO_MANY) as envs:
        for _ in range(2):
            with pytest.raises(ringstep.Error, match=r"ByType\.steps"):
                play(envs, 1)


def test_a_write_that_the_code_hides_raises_in_the_first_steps():
    with (
        ringstep.make_vec(sharing_envs.Hidden, 2) as envs,
        pytest.raises(ringstep.Error, match=r"START.*num_workers=2"),
    ):
        play(envs, 1)


def test_a_call_may_set_a_global_for_all_envs():
    with ringstep.make_vec(sharing_envs.Speeding, 2) as envs:
        play(envs, 2)
        envs.call("set_speed", 5)
        assert (play(envs), envs.num_workers) == ([5, 5], 1)


@pytest.mark.parametrize(
    "call",
    [
        lambda envs: envs.call("speed_up"),
        lambda envs: envs.envs[1].set_speed(5),
        lambda envs: envs.apply(lambda env: env.set_speed(env.rank)),
    ],
    ids=["each adds", "only one", "differently"],
)
def test_calls_that_set_a_global_unevenly_raise_at_the_next_step(call):
    with ringstep.ShmVectorEnv(ranked(sharing_envs.Speeding)) as envs:
        play(envs)
        call(envs)
        with pytest.raises(ringstep.Error, match=r"CONFIG.*num_workers=2"):
            step(envs)


def test_a_user_who_chooses_to_pack_gets_one_warning():
    with listening() as heard, ringstep.make_vec(sharing_envs.ByType, 4, num_workers=2) as envs:
        assert play(envs) == [79, 80, 79, 80]
    [text] = heard
    assert "ByType.steps" in text and "num_workers=4" in text


def test_a_registered_entry_point_counts_as_a_factory(monkeypatch):
    spec = gym.envs.registration.EnvSpec("Windy-v0", "sharing_envs:sets_a_librarys_class")
    monkeypatch.setitem(gym.registry, spec.id, spec)
    with ringstep.ShmVectorEnv(ranked(lambda rank: gym.make("Windy-v0", rank=rank))) as envs:
        assert play(envs) == [0, 1]


@pytest.mark.parametrize("first_line", ["", "from . import clock"], ids=["late", "early"])
def test_a_module_that_a_step_imports_counts(first_line, tmp_path, monkeypatch):
    (package := tmp_path / f"game{len(first_line)}").mkdir()
    (package / "clock.py").write_text("ticks = []")
    (package / "__init__.py").write_text(f"""{first_line}
from sharing_envs import Base
class Game(Base):
    def value(self):
        from .clock import ticks
        ticks.append(1)
        return len(ticks)
""")
    monkeypatch.syspath_prepend(tmp_path)
    with ringstep.make_vec(__import__(package.name).Game, 2) as envs:
        assert play(envs) == [40, 40]


def test_an_object_that_cannot_be_watched_is_worth_a_process_for_each_env(tmp_path, monkeypatch):
    (tmp_path / "ledger.py").write_text("""import sqlite3
from sharing_envs import Base
DATABASE = sqlite3.connect(":memory:")
DATABASE.execute("create table steps (time)")
class Ledger(Base):
    def value(self):
        DATABASE.execute("insert into steps values (1)")
        return DATABASE.execute("select count(*) from steps").fetchone()[0]
""")
    monkeypatch.syspath_prepend(tmp_path)
    with ringstep.make_vec(__import__("ledger").Ledger, 2) as envs:
        assert play(envs) == [40, 40]


def test_stable_baselines3s_factories_are_looked_through():
    from stable_baselines3.common.env_util import make_vec_env

    from ringstep.sb3 import ShmVecEnv

    venv = make_vec_env(sharing_envs.sets_a_librarys_class, 2, vec_env_cls=ShmVecEnv)
    assert venv.num_workers == 2
    venv.close()


def test_each_mujoco_callback_steers_its_own_env():
    def make(rank):
        import mujoco

        mujoco.set_mjcb_passive(None)
        env = gym.make("InvertedPendulum-v5")
        mujoco.set_mjcb_passive(lambda model, data: data.qfrc_passive.fill(rank))
        return env

    def positions(envs):
        envs.reset(seed=0)
        found = envs.step(0 * envs.action_space.sample())[0].tolist()
        envs.close()
        return found

    expected = positions(
        ringstep.AsyncVectorEnv([lambda: gym.make("InvertedPendulum-v5")] * 2, context=QUICKEST)
    )
    found = positions(ringstep.ShmVectorEnv(ranked(make)))
    assert found == positions(ringstep.ShmVectorEnv(ranked(make), num_workers=2)) != expected


SCRIPT = """
    import json, sys
    import ringstep
    from script_pools import Holder, play

    ticks, calls, SETTINGS = 0, [], {"level": 0}

    class Mine(Holder):
        def __init__(self):
            self.level = level if sys.argv[1] == "new global" else SETTINGS["level"]

        def on_step(self, env):
            return self.level

    class Ticking(Holder):
        def on_step(self, env):
            global ticks
            ticks += 1
            return ticks

    def with_new_global(rank):
        global level
        level = rank
        return Mine()

    def with_setting(rank):
        SETTINGS["level"] = rank
        return Mine()

    def with_own_list(rank):
        calls.append(rank)
        return Holder(on_step=lambda env: len(calls))

    make = {
        "new global": with_new_global, "setting": with_setting,
        "step": lambda rank: Ticking(), "own list": with_own_list,
    }[sys.argv[1]]
    with ringstep.ShmVectorEnv([lambda: make(1), lambda: make(2)]) as envs:
        print(json.dumps([play(envs), envs.num_workers]))
"""


@pytest.mark.parametrize(
    ("how", "values", "workers"),
    [
        ("step", [40, 40], 2),
        ("new global", [1, 2], 2),
        ("setting", [1, 2], 2),
        ("own list", [1, 1], 1),
    ],
)
def test_the_scripts_globals_are_each_envs_own(how, values, workers, tmp_path):
    assert json.loads(run_script(tmp_path, SCRIPT, how)[0]) == [values, workers]
