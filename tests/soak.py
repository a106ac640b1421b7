"""Steps checksummed envs while their workers are killed at random, and prints what it measured.

It fails on a wrong row, a hang, or growth in memory, descriptors or mappings.
"""

import argparse
import contextlib
import faulthandler
import gc
import logging
import os
import random
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

import ringstep

sys.path.extend(map(str, Path(__file__).parent.glob("python/support/*/")))
import faulty
import faulty_callers
from faulty import FILLER, GAIN, INDEX, KEY, STATE, TIME
from on_system import SIGKILL

ENVS, WORKERS, WORDS, SETTING = 96, 3, 64, 7
MULTIPLIER = np.uint64(faulty.MULTIPLIER)
MOST_GROWTH = 2 << 20  # bytes

# Kind, autoreset mode, whether first-ready, and the shares of the steps and of the kills. Each kind
# has half of the steps. The native env has most kills, since it restarts far sooner.
RUNS = [
    ("native", "NextStep", False, 0.18, 0.35),
    ("native", "SameStep", False, 0.16, 0.30),
    ("native", "NextStep", True, 0.16, 0.30),
    ("python", "SameStep", False, 0.18, 0.03),
    ("python", "NextStep", True, 0.16, 0.02),
    ("python", "NextStep", False, 0.16, 0),
]


def require(condition, problem):
    if not condition:
        sys.exit(f"soak: {problem}")


def expect_progress():
    faulthandler.dump_traceback_later(2 * faulty.PATIENCE, exit=True)


class Holdings:
    """What this process holds, and the memory of workers that will last."""

    def __init__(self, workers=()):
        self.processes = [psutil.Process(pid) for pid in (os.getpid(), *workers)]
        self.before = self.measure()

    def measure(self):
        gc.collect()
        # Shared pages are left out: they count as resident only once they are touched.
        memory = [process.memory_info() for process in self.processes]
        segments = Path("/proc/self/maps").read_text().count("memfd:ringstep")
        return np.array(
            [sum(m.rss - m.shared for m in memory), self.processes[0].num_fds(), segments]
        )

    def growth(self):
        memory, descriptors, segments = self.measure() - self.before
        text = f"memory {memory >> 10:+} KiB, descriptors {descriptors:+}, segments {segments:+}"
        require(memory < MOST_GROWTH and descriptors == segments == 0, f"a leak: {text}")
        return text


class Checker:
    """Works out each row from the one before it and the action."""

    def __init__(self, observations, mode):
        self.last = observations[:, :FILLER].copy()
        self.ended = np.zeros(ENVS, bool)
        self.same_step = mode == "SameStep"

    def check(self, ids, actions, observations, rewards, terminated, truncated, infos):
        last = self.last[ids]
        restarted = infos.get("restarted", np.zeros(len(ids), bool))
        stepped = ~restarted & ~self.ended[ids]
        onward = last.copy()
        onward[:, TIME] += 1
        onward[:, STATE] = last[:, STATE] * MULTIPLIER + actions.astype(np.uint64)
        ends = stepped & (onward[:, TIME] == 5 + ids % 3)
        first = np.zeros_like(last)
        first[:, INDEX], first[:, GAIN] = ids, SETTING
        key = np.where(restarted, observations[:, KEY], last[:, KEY] * MULTIPLIER + 1)
        first[:, KEY] = first[:, STATE] = key
        expected = np.where((stepped & ~(ends & self.same_step))[:, None], onward, first)

        right = faulty.intact(observations) & (observations[:, :FILLER] == expected).all(axis=1)
        right &= (rewards == stepped * (actions + 1)) & (terminated == ends)
        right &= truncated == restarted
        if self.same_step and ends.any():
            final = np.stack(infos["final_obs"][ends])
            right[ends] &= faulty.intact(final) & (final[:, :FILLER] == onward[ends]).all(axis=1)
        elif not self.same_step:
            right &= infos.get("time", 0) == stepped * onward[:, TIME]
            self.ended[ids] = ends | restarted
        require(right.all(), f"wrong rows, of envs {ids[~right]}")
        self.last[ids] = expected


def kill_a_worker(chance, killed):
    """Any that is there, so also one that is still starting."""
    time.sleep(chance.uniform(0, 0.002))
    while not (workers := [each for each in psutil.Process().children() if each not in killed]):
        time.sleep(0.001)
    victim = chance.choice(workers)
    killed -= {each for each in killed if not each.is_running()}  # or it would pass for a leak
    killed.add(victim)
    victim.kill()


def soak(kind, mode, first_ready, steps, kills, seed):
    chance, generator, killed = random.Random(seed), np.random.default_rng(seed), set()
    options = {"num_workers": WORKERS, "autoreset_mode": mode, "max_restarts": kills}
    started = time.monotonic()
    with faulty.make(kind, ENVS, words=WORDS, **options) as envs:
        envs.set_attr("gain", SETTING)
        checker = Checker(envs.reset(seed=seed)[0], mode)
        actions, ids = np.zeros(ENVS, np.int64), np.arange(ENVS)
        done, next_sign, holdings, ordered, killer = 0, 0, None, 0, None
        while done < steps or ordered < kills:
            actions[ids] = generator.integers(256, size=len(ids))
            if first_ready:
                envs.send(actions[ids], ids)
                ids, *results = envs.recv(ENVS // 2)
            else:
                results = envs.step(actions)
            checker.check(ids, actions[ids], *results)
            done += len(ids)
            if done >= next_sign:  # A run with few kills may be long.
                next_sign = done + 10_000
                expect_progress()
            if holdings is None and done > steps / 5:
                if killer:
                    killer.join()  # It opens files of its own.
                holdings = Holdings(() if kills else envs.worker_pids)
            if ordered < kills * min(done / steps, 1) and not (killer and killer.is_alive()):
                expect_progress()
                killer = threading.Thread(target=kill_a_worker, args=(chance, killed))
                killer.start()
                ordered += 1
        if killer:
            killer.join()
        faulty.wait_until_gone([victim.pid for victim in killed])
        envs.reset()
        restarts = envs.stats()["restarts"]
        require(restarts == kills, f"{kills} kills caused {restarts} restarts")
        print(
            f"{kind} {mode} {'send/recv' if first_ready else 'step'}: {done:,} rows right, "
            f"{kills} kills, {time.monotonic() - started:.0f} s; {holdings.growth()}"
        )
    return np.array([done, kills])


def open_and_close(pools):
    def cycle(count):
        for index in range(count):
            expect_progress()
            with faulty.make("python" if index % 10 == 0 else "native") as envs:
                faulty.assert_works(envs)

    cycle(2)
    holdings = Holdings()
    cycle(pools)
    require(not psutil.Process().children(), "a worker outlived its pool")
    print(f"{pools} pools opened and closed; {holdings.growth()}")


def time_to_error(plan):
    def kill(pid):
        time.sleep(random.uniform(0.01, 0.03))
        os.kill(pid, SIGKILL)
        return time.monotonic()

    with faulty.make("native", plan=plan) as envs, ThreadPoolExecutor() as threads:
        faulty_callers.stick_in_a_step(envs, plan)
        killed_at = threads.submit(kill, envs.worker_pids[1])
        with contextlib.suppress(ringstep.WorkerDied):
            envs.step_wait()
        return time.monotonic() - killed_at.result()


def time_to_workers_end(plan, state):
    with faulty_callers.started(faulty_callers.await_death, plan, "python", state) as running:
        caller, pids = running
        killed_at = time.monotonic()
        caller.kill()
        faulty.wait_until_gone(pids)
        return time.monotonic() - killed_at


def report(title, trials, measure, *arguments):
    expect_progress()
    with tempfile.TemporaryDirectory() as plan:
        times = [1000 * measure(plan, *arguments) for _ in range(trials)]
    print(
        f"{title}: median {statistics.median(times):.0f} ms, most {max(times):.0f} ms of {trials}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000_000, help="one for each env stepped")
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--pools", type=int, default=200)
    parser.add_argument("--trials", type=int, default=5, help="of each delay that is measured")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if min(options.steps, options.trials) < 1 or min(options.kills, options.pools) < 0:
        parser.error("steps and trials must be positive, and kills and pools at least 0")
    logging.getLogger("ringstep").setLevel(logging.ERROR)
    sys.stdout.reconfigure(line_buffering=True)

    totals = dict.fromkeys(faulty.KINDS, 0)
    for kind, *run, step_share, kill_share in RUNS:
        expect_progress()
        steps, kills = step_share * options.steps, round(kill_share * options.kills)
        totals[kind] += soak(kind, *run, steps, kills, options.seed)
    for title, (rows, kills) in {**totals, "in all": sum(totals.values())}.items():
        print(f"{title}: {rows:,} rows right, {kills:,} kills, no hang")
    open_and_close(options.pools)
    report("from a kill to its error", 10 * options.trials, time_to_error)
    for state in ("idle", "spinning", "stuck"):
        title = f"from the caller's death to the end of {state} workers and their children"
        report(title, options.trials, time_to_workers_end, state)


if __name__ == "__main__":
    main()
