"""What processes share stays shared: SharedMemory, managers' proxies and shared tensors."""

import mmap
import multiprocessing
from functools import partial
from multiprocessing.shared_memory import SharedMemory

import numpy as np
import psutil
import pytest

from on_system import QUICKEST
from script_pools import KINDS, Holder, open_pool, run_script

SCRIPT = """
    import multiprocessing, sys
    from multiprocessing.shared_memory import SharedMemory
    from on_system import QUICKEST
    from script_pools import Holder, open_pool, play

    def exchange(env):
        env.block.buf[1] += 1
        env.seen.append(env.block.buf[0])
        return env.settings["level"]

    if __name__ == "__main__":
        with multiprocessing.get_context(QUICKEST).Manager() as manager:
            settings, seen = manager.dict(level=1), manager.list()
            # This pool is older than the block, and than any resource tracker.
            with open_pool(sys.argv[1], [Holder]) as envs:
                block = SharedMemory(create=True, size=2)
                for name, value in dict(block=block, settings=settings, seen=seen).items():
                    envs.set_attr(name, [value])
                settings["level"] = block.buf[0] = 2
                assert envs.apply(exchange) == [2]
            factory = lambda: Holder(block=block, settings=settings, seen=seen, on_step=exchange)
            with open_pool(sys.argv[1], [factory]) as envs:
                settings["level"] = block.buf[0] = 3
                assert play(envs, 1) == [3]
            assert (list(seen), block.buf[1]) == ([2, 3], 2)
        block.unlink()
"""


@pytest.mark.parametrize("kind", KINDS)
def test_shared_memory_and_managers_stay_shared_and_outlive_a_pool(kind, tmp_path):
    assert run_script(tmp_path, SCRIPT, kind) == ("", "")


@pytest.fixture(params=["block", "file", pytest.param("tensor", marks=pytest.mark.heavy)])
def shared_array(request, tmp_path):
    if request.param == "file":
        yield np.memmap(tmp_path / "table", np.float64, "w+", 16, (3, 4))
    elif request.param == "tensor":
        import torch

        yield torch.zeros(4, 4).share_memory_()[1:].numpy()
    else:
        block = SharedMemory(create=True, size=104)
        yield np.ndarray((3, 4), np.float64, block.buf, 8)
        block.unlink()


@pytest.mark.parametrize("workers", [0, 1])
def test_an_array_over_shared_memory_stays_shared(shared_array, workers):
    view = shared_array[::-1, 1]
    with open_pool("fast", [lambda: Holder(view=view)] * 2, num_workers=workers) as envs:
        view[0] = 5
        assert envs.apply(lambda env: env.view.tolist()) == [[5, 0, 0]] * 2
        envs.apply(lambda env: np.add(env.view, 1, out=env.view).shape)
    assert shared_array.tolist() == [[0, 2, 0, 0], [0, 2, 0, 0], [0, 7, 0, 0]]


@pytest.mark.parametrize(
    "make", [lambda size: multiprocessing.RawArray("b", size), partial(mmap.mmap, -1)]
)
def test_shared_memory_that_only_a_fork_can_reach_is_refused(make):
    view = np.frombuffer(make(32))
    with pytest.raises(TypeError, match="SharedMemory"):
        open_pool("fast", [lambda: Holder(view=view)] * 2)


@pytest.mark.parametrize(
    "kind", ["fast", QUICKEST, *(pytest.param(each, marks=pytest.mark.heavy) for each in KINDS[2:])]
)
def test_shared_tensors_stay_shared_and_others_are_each_envs_own(kind):
    import torch

    shared, sent = torch.zeros(2).share_memory_(), torch.zeros(2).share_memory_()
    table = torch.arange(20_000.0).reshape(100, 200).T
    count = 2 if kind == "fast" else 1
    factories = [lambda: Holder(shared=shared[1:], whole=shared, table=table)] * count
    with open_pool(kind, factories) as envs:
        envs.set_attr("sent", [sent] * count)
        shared[1], sent[1] = 5, 6
        assert envs.apply(lambda env: (env.shared.item(), env.sent[1].item())) == [(5, 6)] * count
        envs.apply(lambda env: env.whole.add_(1).shape)
        assert shared.tolist() == [count, 5 + count]
        envs.apply(lambda env: env.table[0].fill_(-1).shape, env_ids=[0])
        assert envs.apply(lambda env: env.table[0, 1].item()) == [-1, 200][:count]
        assert table[0, 1] == 200


@pytest.mark.heavy
def test_a_replacement_shares_the_tensor_and_has_its_torch_generator_seeded():
    import torch

    def draw(seed):
        envs.reset(seed=seed)
        return envs.apply(lambda env: torch.rand(1).item())

    weights = torch.zeros(1).share_memory_()
    with open_pool("fast", [lambda: Holder(weights=weights)], max_restarts=1) as envs:
        first = draw(1)
        assert first == draw(1) != draw(2)
        psutil.Process(envs.worker_pids[0]).kill()
        envs.reset()
        weights[0] = 7
        assert envs.apply(lambda env: env.weights.item()) == [7]
        assert draw(1) == first
