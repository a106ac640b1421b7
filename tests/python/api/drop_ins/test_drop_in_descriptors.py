"""Under one `ulimit -n`, a drop-in opens as many envs as its original."""

import pytest

from script_pools import run_script

WITHIN_GYMNASIUMS = """
    import gc, multiprocessing, os, resource, sys
    import gymnasium as gym
    from script_pools import Holder, play
    import ringstep

    if __name__ == "__main__":
        method, kind = sys.argv[1:]
        multiprocessing.set_forkserver_preload(["script_pools"])
        theirs = gym.vector.AsyncVectorEnv([Holder] * 24, context=method)
        limit = len(os.listdir("/dev/fd"))
        theirs.close()
        del theirs
        gc.collect()
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        if kind == "hard":  # Either class needs a few more while it starts a worker.
            limit = hard = limit + 10
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
        with ringstep.AsyncVectorEnv([Holder] * 24, context=method) as envs:
            print(len(play(envs, 2)))
        try:
            ringstep.AsyncVectorEnv([Holder] * 100, context=method)
        except OSError as error:
            print(error)
"""


@pytest.mark.parametrize("method", ["fork", "forkserver"])
@pytest.mark.parametrize("kind", ["soft", "hard"])
def test_as_many_envs_fit_as_in_gymnasium_and_far_more_are_refused(method, kind, tmp_path):
    count, refusal = run_script(tmp_path, WITHIN_GYMNASIUMS, method, kind)[0].splitlines()
    assert count == "24" and "ulimit -n" in refusal
