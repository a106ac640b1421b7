/* A whole plug-in: walk to the end of a corridor, paying 1 for each step.
 *
 *   cc -shared -fPIC -I"$(python -c 'import ringstep; print(ringstep.get_include())')" \
 *      corridor.c -o libcorridor.so */
#include <ringstep/env.h>
#include <stdlib.h>

typedef struct {
  const ringstep_host* host;
  int64_t length, cell;
  uint64_t next_start; /* stands in for a random generator */
} corridor;

static int describe(const ringstep_host* host, const ringstep_value* config) {
  const ringstep_tensor progress = {
      .size = sizeof progress, .dtype = RINGSTEP_FLOAT32, .rank = 1, .shape = {1}, .high = 1};
  const ringstep_tensor move = {
      .size = sizeof move, .dtype = RINGSTEP_INT64, .kind = RINGSTEP_DISCRETE, .high = 1};
  (void)config;
  host->observation(host, &progress);
  host->action(host, &move);
  return RINGSTEP_ENV_OK;
}

static int get(void* env, const char* name) {
  const corridor* self = env;
  const ringstep_value length = ringstep_make_int(NULL, self->length);
  if (strcmp(name, "length") != 0) return RINGSTEP_ENV_UNKNOWN;
  self->host->reply(self->host, &length);
  return RINGSTEP_ENV_OK;
}

static int set(void* env, const char* name, const ringstep_value* value) {
  corridor* self = env;
  if (strcmp(name, "length") != 0) return RINGSTEP_ENV_UNKNOWN;
  if (value->kind != RINGSTEP_VALUE_INT || value->integer < 1) {
    return self->host->fail(self->host, RINGSTEP_ENV_INVALID, "length must be a positive integer");
  }
  self->length = value->integer;
  return RINGSTEP_ENV_OK;
}

static int create(const ringstep_host* host, const ringstep_value* config, uint32_t index,
                  void** env) {
  corridor fresh = {.host = host, .length = 10, .next_start = index};
  const ringstep_value* length = ringstep_find(config, "length");
  const int status = length ? set(&fresh, "length", length) : RINGSTEP_ENV_OK;
  if (status != RINGSTEP_ENV_OK) return status;
  *env = malloc(sizeof fresh);
  if (*env == NULL) return host->fail(host, RINGSTEP_ENV_FAILED, "out of memory");
  *(corridor*)*env = fresh;
  return RINGSTEP_ENV_OK;
}

static int reset(void* env, const uint64_t* seed, const ringstep_value* options) {
  corridor* self = env;
  (void)options;
  if (seed) self->next_start = *seed;
  self->cell = (int64_t)(self->next_start++ % (uint64_t)self->length);
  return RINGSTEP_ENV_OK;
}

static int step(void* env, ringstep_transition* transition) {
  corridor* self = env;
  const int64_t forward = *(const int64_t*)transition->actions[0];
  if (forward || self->cell > 0) self->cell += forward ? 1 : -1;
  *transition->reward = -1;
  transition->terminated = self->cell >= self->length;
  if (transition->terminated) {
    const ringstep_value outcome = ringstep_make_string("outcome", "arrived");
    self->host->info(self->host, &outcome);
  }
  return RINGSTEP_ENV_OK;
}

static void observe(const void* env, void* const* observations) {
  const corridor* self = env;
  *(float*)observations[0] = (float)self->cell / (float)self->length;
}

/* These two are optional, and give the env snapshots. */
static int save(void* env) {
  const corridor* self = env;
  const int64_t state[] = {self->length, self->cell, (int64_t)self->next_start};
  self->host->state(self->host, state, sizeof state);
  return RINGSTEP_ENV_OK;
}

static int load(void* env, const void* bytes, size_t count) {
  corridor* self = env;
  int64_t state[3] = {0};
  if (count == sizeof state) memcpy(state, bytes, count);
  if (state[0] < 1) return self->host->fail(self->host, RINGSTEP_ENV_INVALID, "a bad state");
  self->length = state[0];
  self->cell = state[1];
  self->next_start = (uint64_t)state[2];
  return RINGSTEP_ENV_OK;
}

const ringstep_env* ringstep_env_entry(void) {
  static const ringstep_env table = {.abi_version = RINGSTEP_ENV_ABI_VERSION,
                                     .size = sizeof table,
                                     .describe = describe,
                                     .create = create,
                                     .destroy = free,
                                     .reset = reset,
                                     .step = step,
                                     .observe = observe,
                                     .get = get,
                                     .set = set,
                                     .state_name = "corridor 1",
                                     .save = save,
                                     .load = load};
  return &table;
}
