"""AsyncVectorEnv gives the values, types and dtypes of Gymnasium's class."""

import collections
import inspect
import multiprocessing

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

import ringstep
from compare import assert_same
from drop_in_envs import (
    ACTIONS,
    BOX,
    DICT,
    LOOSE_ACTIONS,
    LOOSE_OBSERVATIONS,
    ONES,
    SCRIPTS,
    TUPLE,
    Each,
    Player,
    Point,
    Points,
    fail,
    hosts,
    opened,
    players,
)

BOTH = ringstep.AsyncVectorEnv, gym.vector.AsyncVectorEnv
FIRST = np.array([True, False])

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in cast")


def run(envs, script, actions=ACTIONS, steps=5):
    """Under Disabled this steps on past the end."""
    envs.call("play", script)
    results = [envs.reset(seed=3, options={"level": 1})]
    results += [envs.step(actions) for _ in range(steps)]
    results.append(envs.reset(seed=[None, 4], options={"reset_mask": FIRST}))
    return [*results, envs.step(actions), envs.get_attr("received")]


def assert_same_run(pair, *args, **kwargs):
    assert_same(*(run(envs, *args, **kwargs) for envs in pair))


@pytest.fixture(scope="module", params=AutoresetMode, ids=lambda mode: mode.value)
def pair(request):
    with opened(BOTH, players(), autoreset_mode=request.param) as pair:
        yield pair


@pytest.mark.parametrize("name", SCRIPTS)
def test_results_are_the_originals(pair, name):
    assert_same_run(pair, SCRIPTS[name])


def test_attributes_and_calls_are_the_originals(pair):
    def use(envs):
        envs.reset(seed=1)
        envs.set_attr("one", {"a": 1})
        envs.set_attr("each", (Point(1), ONES))
        envs.call_async("echo", 1, name=2)
        names = "num_envs metadata render_mode shared_memory copy context daemon worker spec closed"
        names += " observation_mode autoreset_mode max_concurrency observations action_space"
        names += " observation_space single_action_space single_observation_space"
        return [
            envs.call_wait(),
            *map(envs.get_attr, ("one", "each", "echo")),
            envs.render(),
            envs.np_random_seed,
            [generator.random() for generator in envs.np_random],
            {name: getattr(envs, name) for name in names.split()},
            repr(envs),
        ]

    for envs in pair:
        envs.call("play", {})
    assert_same(*map(use, pair))


def test_a_reset_takes_the_mask_out_of_the_options(pair):
    for envs in pair:
        options = {"reset_mask": FIRST, "level": 1}
        envs.reset(options=options)
        assert options == {"level": 1}


@pytest.mark.parametrize("mode", ["SameStep", "Disabled"])
def test_array_rewards_and_flags_are_stacked(mode):
    flags = {"terminated": (np.array([False]),) * 2, "truncated": (np.array([False]),) * 2}
    with opened(BOTH, players(), autoreset_mode=mode) as pair:
        for script in ({"reward": np.array([0.1])}, {"reward": [1, 2]}, flags):
            assert_same_run(pair, script)


@pytest.mark.parametrize("name", LOOSE_OBSERVATIONS)
def test_observations_are_converted_and_final_ones_are_not(name):
    space, observation = LOOSE_OBSERVATIONS[name]
    with opened(BOTH, players(space), autoreset_mode="SameStep") as pair:
        assert_same_run(pair, {})
        assert_same_run(pair, {"observation": observation})


def test_spaces_without_a_fixed_shape_are_batched_alike():
    space = spaces.Dict(
        choice=spaces.OneOf([BOX, spaces.Discrete(3)]),
        custom=Points(),
        graph=spaces.Graph(BOX, spaces.Discrete(3)),
        nested=spaces.Tuple((TUPLE, spaces.MultiBinary(2), spaces.MultiDiscrete([2, 3]))),
        sequence=spaces.Sequence(BOX, stack=True),
        text=spaces.Text(5),
    )
    with opened(BOTH, players(space, space), False, autoreset_mode="SameStep") as pair:
        assert_same_run(pair, {}, pair[1].action_space.sample())


@pytest.mark.parametrize("name", LOOSE_ACTIONS)
def test_envs_get_their_actions_as_given(name):
    space, batches = LOOSE_ACTIONS[name]
    with opened(BOTH, players(action_space=space)) as pair:
        for actions in batches:
            assert_same_run(pair, {}, actions, steps=1)


def test_a_dict_action_has_the_key_order_of_the_batched_space():
    with opened(BOTH, players(action_space=DICT)) as pair:
        assert_same_run(pair, {}, pair[1].action_space.sample(), steps=1)


def test_envs_may_step_before_any_reset_or_after_a_masked_one():
    with opened(BOTH, players()) as pair:
        assert_same(*(envs.reset(options={"reset_mask": FIRST}) for envs in pair))
        assert_same(*(envs.step(ACTIONS) for envs in pair))
    with opened(BOTH, players()) as pair:
        assert_same(*(envs.step(ACTIONS) for envs in pair))


def test_without_copy_each_result_overwrites_the_last():
    with opened(BOTH, players(DICT), copy=False) as pair:
        firsts = [envs.reset()[0] for envs in pair]
        for envs, first in zip(pair, firsts, strict=True):
            assert envs.step(ACTIONS)[0]["box"] is first["box"] is envs.observations["box"]
        assert_same(*firsts)


def test_editing_a_result_leaves_the_observations_attribute():
    with opened(BOTH, players()) as pair:
        for envs in pair:
            envs.reset()[0].fill(0)
        assert_same(*(envs.observations for envs in pair))


def test_observation_modes_give_the_originals_spaces():
    factories = [lambda: Player(0), lambda: Player(1, spaces.Box(0, 1, (2,)))]
    for mode in ("different", (spaces.Box(-9, 9, (2, 2)), BOX)):
        with opened(BOTH, factories, observation_mode=mode) as pair:
            assert_same(*((e.observation_space, e.single_observation_space) for e in pair))
            assert_same_run(pair, {})
    with pytest.raises(RuntimeError, match="env 1"):
        ringstep.AsyncVectorEnv(factories)


def test_values_that_the_original_corrupts_arrive_whole():
    with ringstep.AsyncVectorEnv(players(spaces.Text(5))) as envs:
        script = {"observation": "abc", "info": Each(({"a": 0}, {"a": 0.7}))}
        observations, *_, infos = run(envs, script, steps=1)[1]
    assert observations == ("abc", "abc") and infos["a"].tolist() == [0, 0.7]


def test_calls_out_of_order_raise_the_originals_errors():
    def raises(error, *calls):
        for method, *args in calls:
            with pytest.raises(error):
                getattr(envs, method)(*args)

    starts = [("reset",), ("step", ACTIONS), ("call", "echo"), ("set_attr", "a", 1)]
    waits = [("reset_wait",), ("step_wait",), ("call_wait",)]
    with opened(BOTH, players()) as pair:
        for envs in pair:
            raises(gym.error.NoAsyncCallError, *waits)
            raises(ValueError, ("set_attr", "a", [1]), ("reset_async", [1]))
            for (method, *args), wait in zip(starts, waits, strict=False):
                getattr(envs, f"{method}_async")(*args)
                raises(gym.error.AlreadyPendingCallError, *starts)
                raises(gym.error.NoAsyncCallError, *(each for each in waits if each != wait))
                getattr(envs, wait[0])()
    for envs in pair:  # noqa: B007
        raises(gym.error.ClosedEnvironmentError, *starts, *waits)


@pytest.mark.filterwarnings("ignore:.*ERROR")
def test_when_several_envs_fail_the_caller_gets_one_of_their_errors():
    with opened(BOTH, hosts(on_step=fail)) as pair:
        for envs in pair:
            envs.reset()
            with pytest.raises((KeyError, ZeroDivisionError)):
                envs.step([1, 1])


def test_the_signature_and_the_type_are_the_originals():
    ours, theirs = (
        [
            (each.name, each.kind, each.default)
            for each in inspect.signature(cls).parameters.values()
        ]
        for cls in BOTH
    )
    assert ours[:-1] == theirs
    assert issubclass(*BOTH)


@pytest.mark.parametrize(
    "keywords",
    [
        {"worker": print},
        {"context": "thread"},
        {"max_concurrency": 0},
        {"max_concurrency": 1.5},
        {"observation_mode": "other"},
        {"autoreset_mode": "other"},
    ],
    ids=str,
)
def test_bad_arguments_are_refused(keywords):
    before = multiprocessing.active_children()
    with pytest.raises(ValueError):
        ringstep.AsyncVectorEnv(players(), **keywords)
    assert set(multiprocessing.active_children()) <= set(before)


def test_a_subclass_is_called_as_the_original_calls_it():
    def calls_under(base):
        calls = collections.Counter()

        def counted(name):
            def method(self, *args, **kwargs):
                calls[name] += 1
                return getattr(base, name)(self, *args, **kwargs)

            return method

        names = [
            f"{verb}_{half}" for verb in ("reset", "step", "call") for half in ("async", "wait")
        ]
        envs = type("Counted", (base,), {name: counted(name) for name in names})(players())
        run(envs, {})
        envs.close()
        return calls

    ours, theirs = map(calls_under, BOTH)
    assert ours == theirs


def test_a_program_may_keep_its_own_attributes_on_the_vector_env():
    with opened(BOTH, players()) as pair:
        for envs in pair:
            envs.envs, envs.num_workers = "own", 7
            assert (envs.envs, envs.num_workers) == ("own", 7)
            envs.reset()


@pytest.mark.parametrize("workers", [0, 1])
def test_packed_envs_give_the_same_results(workers):
    with (
        ringstep.AsyncVectorEnv(players(), autoreset_mode="SameStep", num_workers=workers) as ours,
        opened(BOTH[1:], players(), autoreset_mode="SameStep") as (theirs,),
    ):
        assert len(ours.processes) == workers
        for name in ("int reward", "list observation", "objects in info", "text flag"):
            script = {"observation": ONES} | SCRIPTS[name]  # Packed envs share their space.
            assert_same_run((ours, theirs), script)


def test_make_vec_gives_gymnasiums_spec_and_results():
    keywords = {
        "vectorization_mode": "async",
        "vector_kwargs": {"autoreset_mode": AutoresetMode.SAME_STEP, "copy": True},
        "wrappers": [gym.wrappers.TimeAwareObservation],
        "max_episode_steps": 2,
    }
    with opened((ringstep.make_vec, gym.make_vec), "CartPole-v1", 2, **keywords) as pair:
        assert type(pair[0]) is ringstep.AsyncVectorEnv
        assert pair[0].spec == pair[1].spec
        with ringstep.make_vec(pair[1].spec) as again:
            assert again.spec == pair[1].spec
            *ours, theirs = (
                [envs.reset(seed=1), *(envs.step(ACTIONS) for _ in range(3)), envs.get_attr("spec")]
                for envs in (again, *pair)
            )
    assert_same(ours, [theirs] * 2)


def test_make_vec_keeps_vector_kwargs_that_are_defaults_in_the_spec():
    keywords = {
        "vectorization_mode": "async",
        "vector_kwargs": {"autoreset_mode": AutoresetMode.NEXT_STEP},
    }
    with opened((ringstep.make_vec, gym.make_vec), "CartPole-v1", **keywords) as pair:
        assert pair[0].spec.kwargs == pair[1].spec.kwargs


def test_make_vec_takes_the_originals_positions_and_id():
    makers = ringstep.make_vec, gym.make_vec
    arguments = "CartPole-v1", 2, "async", {"copy": False}, [gym.wrappers.TimeAwareObservation]
    with opened(makers, *arguments) as pair:
        assert_same(*((envs.copy, envs.reset(seed=0)) for envs in pair))
    with opened(makers, id="CartPole-v1", vectorization_mode="async") as pair:
        assert_same(*(envs.reset(seed=0) for envs in pair))


@pytest.mark.parametrize(
    "values", [(1.0, None), (np.float32(1), 0.1), (np.ones(2), 3.0), (np.ones(2, int), 3)], ids=str
)
def test_infos_of_mixed_types_are_batched_as_by_the_original(values):
    def factory(value):
        env = gym.make("CartPole-v1").unwrapped
        reset = env.reset
        env.reset = lambda **keywords: (reset(**keywords)[0], {"value": value})
        return env

    with opened(BOTH, [lambda each=each: factory(each) for each in values]) as pair:
        assert_same(*(envs.reset(seed=0) for envs in pair))


def test_parts_of_a_value_that_are_one_object_stay_so():
    shared = [1]
    with ringstep.AsyncVectorEnv(players()) as envs:
        envs.set_attr("both", {"a": shared, "b": shared})
        assert all(each["a"] is each["b"] for each in envs.get_attr("both"))


def test_a_read_only_array_arrives_as_through_a_pipe(pair):
    """It is writable until Python 3.13."""
    found = []
    for envs in pair:
        envs.set_attr("frozen", np.frombuffer(bytes(16)))
        found.append([each.flags.writeable for each in envs.get_attr("frozen")])
    assert found[0] == found[1]
