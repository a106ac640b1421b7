"""What an env in the script refers to reaches a worker, also from a spawned caller."""

import json

import pytest

from on_system import START_METHODS
from script_pools import run_script

REFERS = """
    import functools, importlib.util, json, sys, types, xml
    import gymnasium as gym
    from script_pools import Holder, open_pool, play

    spec = importlib.util.find_spec("xml.sax")
    spec.loader = importlib.util.LazyLoader(spec.loader)
    xml.sax = sys.modules["xml.sax"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(xml.sax)

    class Deferred(types.ModuleType):
        def __getattr__(self, name):
            if name.startswith("__"):
                raise AttributeError(name)
            return getattr(importlib.import_module(self.__name__), name)

    wave = Deferred("wave")

    @functools.lru_cache(maxsize=7)
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    @functools.singledispatch
    def size(value):
        return 1

    @size.register
    def _(value: list):
        return len(value)

    class Mine(Holder):
        @functools.cached_property
        def first(self):
            return fibonacci(10)

        @functools.cache
        def double(self, n):
            return 2 * n

        def look(self):
            return [
                xml.sax.parse.__name__, wave.WAVE_FORMAT_PCM, self.first, self.double(4),
                fibonacci.cache_info().maxsize, size([1, 2, 3]),
            ]

    with open_pool("fast", [Mine] * 2) as envs:
        seen = [*envs.call("look"), *envs.apply(lambda env: fibonacci(12))]
    print(json.dumps([seen, [Mine().look()] * 2 + [144] * 2]))
"""


def test_lazy_modules_and_cached_functions_work_as_in_the_script(tmp_path):
    seen, expected = json.loads(run_script(tmp_path, REFERS)[0])
    assert seen == expected


SPAWNED = """
    import dataclasses, multiprocessing, pickle, sys
    import gymnasium as gym, numpy as np, ringstep
    from script_pools import Holder

    SCALE = 1

    @dataclasses.dataclass
    class Tally:
        count: int = 0

    class Fault(Exception):
        pass

    class Mine(Holder):
        def __init__(self):
            self.tally, self.rule = Tally(), lambda count: count * SCALE

        def step(self, action):
            self.tally.count += 1
            return 0, float(self.rule(self.tally.count)), False, False, {}

        def fail(self):
            raise Fault

    def count_of(env):
        return env.unwrapped.tally.count * SCALE

    def make():
        return gym.make("Mine-v0")

    def train(scale):
        global SCALE
        SCALE = scale
        gym.register("Mine-v0", Mine)
        gym.register("Named-v0", f"{__name__}:Mine")
        actions, saved = np.zeros(3, int), pickle.dumps(Tally(9))
        factories = [Mine, make, lambda: gym.make("Named-v0")]
        for workers in 0, 2:
            with ringstep.ShmVectorEnv(factories, num_workers=workers) as envs:
                envs.reset(seed=0)
                assert envs.step(actions)[1].tolist() == [scale] * 3
                state = envs.snapshot()
                envs.step(actions)
                envs.restore(state)
                assert envs.step(actions)[1].tolist() == [2 * scale] * 3
                assert envs.apply(count_of) == [2 * scale] * 3
                assert envs.get_attr("tally") == (Tally(2),) * 3
                assert envs.apply(lambda env: pickle.loads(saved), env_ids=0) == [Tally(9)]
                try:
                    envs.call("fail")
                except Fault:
                    print("caught")
        with ringstep.AsyncVectorEnv([Mine], context="spawn") as envs:
            assert envs.get_attr("tally") == (Tally(),)

    if __name__ == "__main__":
        process = multiprocessing.get_context(sys.argv[1]).Process(target=train, args=(3,))
        process.start()
        process.join()
        sys.exit(process.exitcode)
"""


@pytest.mark.parametrize("method", [each for each in START_METHODS if each != "fork"])
def test_a_fast_class_works_in_a_process_that_multiprocessing_has_started(method, tmp_path):
    assert run_script(tmp_path, SPAWNED, method)[0] == "caught\n" * 2
