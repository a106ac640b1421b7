/* The binary interface of both headers, which compiled plug-ins and other languages' declarations
 * rely on. A struct may grow at its end; nothing else here may change. */
#include <stdio.h>

#include "ringstep/ringstep.h"

/* clang-format off */
#define SIZE(type, bytes) {"sizeof " #type, sizeof(ringstep_##type), bytes}
#define AT(type, field, offset) {#type "." #field, offsetof(ringstep_##type, field), offset}
#define IS(name, value) {#name, RINGSTEP_##name, value}

static const struct { const char* name; double actual, published; } pins[] = {
    SIZE(tensor, 192), AT(tensor, size, 0), AT(tensor, name, 8), AT(tensor, dtype, 16),
    AT(tensor, kind, 20), AT(tensor, rank, 24), AT(tensor, shape, 32), AT(tensor, low, 160),
    AT(tensor, high, 168), AT(tensor, lows, 176), AT(tensor, highs, 184),

    SIZE(value, 88), AT(value, size, 0), AT(value, kind, 8), AT(value, dtype, 12),
    AT(value, key, 16), AT(value, integer, 24), AT(value, number, 32), AT(value, data, 40),
    AT(value, count, 48), AT(value, rank, 56), AT(value, shape, 64), AT(value, first, 72),
    AT(value, next, 80),

    SIZE(host, 64), AT(host, size, 0), AT(host, observation, 8), AT(host, action, 16),
    AT(host, rewards, 24), AT(host, info, 32), AT(host, reply, 40), AT(host, fail, 48),
    AT(host, state, 56),

    SIZE(transition, 32), AT(transition, size, 0), AT(transition, actions, 8),
    AT(transition, reward, 16), AT(transition, terminated, 24), AT(transition, truncated, 25),

    SIZE(transitions, 64), AT(transitions, size, 0), AT(transitions, count, 8),
    AT(transitions, mask, 16), AT(transitions, actions, 24), AT(transitions, observations, 32),
    AT(transitions, rewards, 40), AT(transitions, terminated, 48), AT(transitions, truncated, 56),

    SIZE(env, 120), AT(env, abi_version, 0), AT(env, size, 4), AT(env, describe, 8),
    AT(env, create, 16), AT(env, destroy, 24), AT(env, reset, 32), AT(env, step, 40),
    AT(env, observe, 48), AT(env, get, 56), AT(env, set, 64), AT(env, create_many, 72),
    AT(env, destroy_many, 80), AT(env, step_many, 88), AT(env, state_name, 96),
    AT(env, save, 104), AT(env, load, 112),

    SIZE(options, 64), AT(options, size, 0), AT(options, config, 8), AT(options, num_workers, 16),
    AT(options, max_restarts, 20), AT(options, worker_timeout, 24), AT(options, on_warning, 32),
    AT(options, context, 40), AT(options, keep_global_seeds, 48), AT(options, wait, 56),

    SIZE(spec, 56), AT(spec, size, 0), AT(spec, num_envs, 8), AT(spec, num_workers, 12),
    AT(spec, observation_count, 16), AT(spec, action_count, 24), AT(spec, reward_count, 32),
    AT(spec, observations, 40), AT(spec, actions, 48),

    SIZE(stats, 128), AT(stats, size, 0), AT(stats, steps, 8), AT(stats, leased_batches, 16),
    AT(stats, copied_batches, 24), AT(stats, restarts, 32), AT(stats, elapsed, 40),
    AT(stats, env_time, 48), AT(stats, wait_time, 56), AT(stats, latency_p50, 64),
    AT(stats, latency_p99, 72), AT(stats, latency_p999, 80), AT(stats, slowest_env, 88),
    AT(stats, slowest_env_time, 96), AT(stats, worker_count, 104), AT(stats, worker_load, 112),
    AT(stats, worker_pids, 120),

    SIZE(actions, 32), AT(actions, size, 0), AT(actions, data, 8), AT(actions, count, 16),
    AT(actions, dtype, 24),

    SIZE(reset_request, 40), AT(reset_request, size, 0), AT(reset_request, seed, 8),
    AT(reset_request, seeds, 16), AT(reset_request, seed_count, 24), AT(reset_request, options, 32),

    SIZE(batch, 72), AT(batch, size, 0), AT(batch, count, 8), AT(batch, env_ids, 16),
    AT(batch, observations, 24), AT(batch, rewards, 32), AT(batch, terminated, 40),
    AT(batch, truncated, 48), AT(batch, internal, 56),

    SIZE(rollout_options, 24), AT(rollout_options, size, 0), AT(rollout_options, start, 8),
    AT(rollout_options, infos, 16),

    SIZE(rollout, 56), AT(rollout, size, 0), AT(rollout, steps, 8), AT(rollout, num_envs, 12),
    AT(rollout, observations, 16), AT(rollout, rewards, 24), AT(rollout, terminated, 32),
    AT(rollout, truncated, 40), AT(rollout, internal, 48),

    IS(BOOL, 0), IS(INT8, 1), IS(INT16, 2), IS(INT32, 3), IS(INT64, 4), IS(UINT8, 5), IS(UINT16, 6),
    IS(UINT32, 7), IS(UINT64, 8), IS(FLOAT16, 9), IS(FLOAT32, 10), IS(FLOAT64, 11),

    IS(BOX, 0), IS(DISCRETE, 1), IS(BINARY, 2),

    IS(VALUE_NONE, 0), IS(VALUE_BOOL, 1), IS(VALUE_INT, 2), IS(VALUE_FLOAT, 3), IS(VALUE_STRING, 4),
    IS(VALUE_BYTES, 5), IS(VALUE_ARRAY, 6), IS(VALUE_LIST, 7), IS(VALUE_DICT, 8),

    IS(ENV_OK, 0), IS(ENV_FAILED, 1), IS(ENV_INVALID, 2), IS(ENV_UNKNOWN, 3),

    IS(OK, 0), IS(ERROR_INVALID_ARGUMENT, 1), IS(ERROR_NEEDS_RESET, 2), IS(ERROR_PENDING, 3),
    IS(ERROR_NOT_PENDING, 4), IS(ERROR_CLOSED, 5), IS(ERROR_CONCURRENT, 6), IS(ERROR_ENV, 7),
    IS(ERROR_WORKER_DIED, 8), IS(ERROR_TIMEOUT, 9), IS(ERROR_CORRUPT, 10), IS(ERROR_RESOURCE, 11),
    IS(ERROR_INTERNAL, 12),

    IS(NEXT_STEP, 0), IS(SAME_STEP, 1), IS(NO_AUTORESET, 2),

    IS(ENV_ABI_VERSION, 1), IS(MAX_RANK, 16), IS(NO_WORKERS, -1), IS(FOREVER, -1),
};
/* clang-format on */

int main(void) {
  int moved = 0;
  for (size_t i = 0; i < sizeof pins / sizeof *pins; ++i) {
    if (pins[i].actual == pins[i].published) continue;
    printf("%s is %g, and was published as %g\n", pins[i].name, pins[i].actual, pins[i].published);
    moved = 1;
  }
  return moved;
}
