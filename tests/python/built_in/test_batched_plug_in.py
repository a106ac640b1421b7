"""The engine's order of calls, which a plug-in sees if its envs share a generator."""

import subprocess

import numpy as np
import pytest

import ringstep

# Every step ends an episode, and an observation says how many resets came before the env's own.
SOURCE = r"""
#include <ringstep/env.h>
#include <string.h>

static int64_t resets, tickets[256];

static int describe(const ringstep_host* host, const ringstep_value* config) {
  const ringstep_tensor number = {.size = sizeof number, .dtype = RINGSTEP_INT64, .high = 1e6};
  host->observation(host, &number);
  host->action(host, &number);
  return 0;
}
static int reset(void* env, const uint64_t* seed, const ringstep_value* options) {
  *(int64_t*)env = resets++;
  return 0;
}
static int step(void* env, ringstep_transition* transition) {
  transition->terminated = 1;
  return 0;
}
static void observe(const void* env, void* const* out) { memcpy(out[0], env, sizeof resets); }
static int create_many(const ringstep_host* host, const ringstep_value* config, uint32_t first,
                       uint32_t count, void** group, void** envs) {
  for (uint32_t i = 0; i < count; ++i) envs[i] = &tickets[i];
  return 0;
}
static void destroy_many(void* group) {}
static int step_many(void* group, const ringstep_transitions* all) {
  memcpy(all->observations[0], tickets, all->count * sizeof resets);
  memset(all->terminated, 1, all->count);
  memset(all->truncated, 0, all->count);
  return 0;
}
const ringstep_env* ringstep_env_entry(void) {
  static const ringstep_env table = {
      RINGSTEP_ENV_ABI_VERSION, sizeof table, describe, .reset = reset, .step = step,
      .observe = observe, .create_many = create_many, .destroy_many = destroy_many,
      .step_many = step_many};
  return &table;
}
"""


@pytest.mark.parametrize(("mode", "steps"), [("SameStep", 1), ("NextStep", 2)])
def test_a_group_is_reset_in_the_order_of_its_envs(mode, steps, tmp_path):
    plug_in = tmp_path / "tickets.so"
    command = ["cc", "-shared", "-fPIC", f"-I{ringstep.get_include()}", "-xc", "-", "-o", plug_in]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    with ringstep.make_vec(plug_in, 70, num_workers=1, autoreset_mode=mode) as envs:
        envs.reset()
        for _ in range(steps):
            observations = envs.step(np.zeros(70, np.int64))[0]
        assert observations.tolist() == list(range(70, 140))
