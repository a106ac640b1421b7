/* Gives the library every struct that this release added or grew, at its released size, with
 * garbage in the padding and an inaccessible page right behind it. The program is its own worker.
 */
#include <fcntl.h>
#include <ringstep/ringstep.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == RINGSTEP_OK)

static void check(int passed, const char* condition, int line) {
  if (passed) return;
  fprintf(stderr, "line %d: %s\nlast error: %s\n", line, condition, ringstep_error_message());
  exit(EXIT_FAILURE);
}

/* Set fields one by one: assigning a whole struct could overwrite the garbage. */
static void* guarded(size_t size) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  const int zeros = open("/dev/zero", O_RDWR);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE, zeros, 0);
  CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
  close(zeros);
  return memset(pages + page - size, 0xA5, size);
}

/* For a struct that the library fills, or that has no padding. */
static void* guarded_empty(size_t size) {
  size_t* empty = memset(guarded(size), 0, size);
  *empty = size;
  return empty;
}

static ringstep_tensor* scalar(const char* name) {
  ringstep_tensor* tensor = guarded(sizeof *tensor);
  tensor->size = sizeof *tensor;
  tensor->name = name;
  tensor->dtype = RINGSTEP_INT64;
  tensor->kind = RINGSTEP_BOX;
  tensor->rank = 0;
  memset(tensor->shape, 0, sizeof tensor->shape);
  tensor->low = 0;
  tensor->high = 1000;
  tensor->lows = tensor->highs = NULL;
  return tensor;
}

/* The env: a total that starts at the seed, or at 0, and gains each action. Its episode ends at
 * 100. It also observes how many episodes it has begun. */
typedef struct {
  const ringstep_host* host;
  int64_t total, episodes;
} adder;

static int describe(const ringstep_host* host, const ringstep_value* config) {
  (void)config;
  host->observation(host, scalar("total"));
  host->observation(host, scalar("episodes"));
  host->action(host, scalar("amount"));
  return RINGSTEP_ENV_OK;
}

static int create(const ringstep_host* host, const ringstep_value* config, uint32_t index,
                  void** env) {
  static adder envs[2];
  (void)config;
  CHECK(host->size >= sizeof *host);
  envs[index] = (adder){host, 0, 0};
  *env = &envs[index];
  return RINGSTEP_ENV_OK;
}

static int reset(void* env, const uint64_t* seed, const ringstep_value* options) {
  adder* self = env;
  (void)options;
  self->total = seed ? (int64_t)*seed : 0;
  ++self->episodes;
  return RINGSTEP_ENV_OK;
}

static int step(void* env, ringstep_transition* transition) {
  adder* self = env;
  const int64_t amount = *(const int64_t*)transition->actions[0];
  const ringstep_value before = ringstep_make_int("before", self->total);
  self->total += amount;
  *transition->reward = (double)amount;
  transition->terminated = self->total >= 100;
  self->host->info(self->host, &before);
  return RINGSTEP_ENV_OK;
}

static void observe(const void* env, void* const* observations) {
  const adder* self = env;
  *(int64_t*)observations[0] = self->total;
  *(int64_t*)observations[1] = self->episodes;
}

static int save(void* env) {
  const adder* self = env;
  self->host->state(self->host, &self->total, sizeof self->total);
  self->host->state(self->host, &self->episodes, sizeof self->episodes);
  return RINGSTEP_ENV_OK;
}

static int load(void* env, const void* bytes, size_t count) {
  adder* self = env;
  int64_t state[2];
  CHECK(count == sizeof state);
  memcpy(state, bytes, sizeof state);
  self->total = state[0];
  self->episodes = state[1];
  return RINGSTEP_ENV_OK;
}

static int serve(const char* state_name) {
  ringstep_env* env = guarded(sizeof *env);
  *env = (ringstep_env){.abi_version = RINGSTEP_ENV_ABI_VERSION,
                        .size = sizeof *env,
                        .describe = describe,
                        .create = create,
                        .reset = reset,
                        .step = step,
                        .observe = observe,
                        .state_name = state_name,
                        .save = save,
                        .load = load};
  return ringstep_serve(env);
}

static int try_to_open(const char* program, const char* state_name, int64_t wait,
                       ringstep_pool** pool) {
  ringstep_options* options = guarded(sizeof *options);
  options->size = sizeof *options;
  options->config = NULL;
  options->num_workers = 1;
  options->max_restarts = 0;
  options->worker_timeout = 0;
  options->on_warning = NULL;
  options->context = NULL;
  options->keep_global_seeds = 0;
  options->wait = wait;
  return ringstep_pool_open_command((const char*[]){program, state_name, NULL}, 2, options, pool);
}

static ringstep_vector* open_envs(const char* program, const char* state_name, int64_t wait) {
  ringstep_pool* pool = NULL;
  ringstep_vector* vector = NULL;
  OK(try_to_open(program, state_name, wait, &pool));
  OK(ringstep_vector_new(pool, RINGSTEP_SAME_STEP, &vector));
  ringstep_pool_free(pool);
  return vector;
}

/* For two envs. */
static ringstep_actions* actions_for(size_t steps) {
  static const int64_t data[3][2] = {{1, 2}, {3, 90}, {5, 6}};
  ringstep_actions* actions = guarded(sizeof *actions);
  actions->size = sizeof *actions;
  actions->data = data;
  actions->count = 2 * steps;
  actions->dtype = RINGSTEP_INT64;
  return actions;
}

static int totals_are(const ringstep_batch* batch, int64_t first, int64_t second) {
  const int64_t* totals = batch->observations;
  return batch->size == sizeof *batch && totals[0] == first && totals[1] == second;
}

/* `start` has the totals 10 and 11. */
static void roll_out(ringstep_vector* vector, const ringstep_snapshot* start,
                     ringstep_batch* batch) {
  static const int64_t totals[4][2] = {{10, 11}, {11, 13}, {14, 0}, {19, 6}};
  static const int64_t episodes[4][2] = {{1, 1}, {1, 1}, {1, 2}, {1, 2}};
  static const uint8_t terminated[3][2] = {{0, 0}, {0, 1}, {0, 0}}, truncated[3][2] = {{0}};
  ringstep_rollout_options* options = guarded_empty(sizeof *options);
  options->start = start;
  options->infos = 1;
  ringstep_rollout* rollout = guarded_empty(sizeof *rollout);
  OK(ringstep_vector_rollout(vector, actions_for(3), 1, 3, options, rollout));
  CHECK(rollout->size == sizeof *rollout && rollout->steps == 3 && rollout->num_envs == 2);
  CHECK(memcmp(rollout->observations, totals, sizeof totals) == 0);
  CHECK(memcmp(rollout->terminated, terminated, sizeof terminated) == 0);
  CHECK(memcmp(rollout->truncated, truncated, sizeof truncated) == 0);
  CHECK(rollout->rewards[0] == 1 && rollout->rewards[3] == 90 && rollout->rewards[5] == 6);
  void* data = NULL;
  OK(ringstep_rollout_observations(rollout, 1, &data));
  CHECK(memcmp(data, episodes, sizeof episodes) == 0);

  const ringstep_value* info = NULL;
  OK(ringstep_rollout_step(rollout, 1, batch));
  CHECK(totals_are(batch, 14, 0) && batch->terminated[1]);
  OK(ringstep_batch_final_observation(batch, 1, 0, &data));
  OK(ringstep_batch_info(batch, 0, &info));
  CHECK(*(int64_t*)data == 103 && ringstep_find(info, "before")->integer == 11);
  CHECK(ringstep_rollout_step(rollout, 3, batch) == RINGSTEP_ERROR_INVALID_ARGUMENT);

  OK(ringstep_vector_rollout(vector, actions_for(1), 1, 1, NULL, rollout));
  CHECK(rollout->steps == 1 && ((const int64_t*)rollout->observations)[2] == 20);
  CHECK(ringstep_vector_rollout_wait(vector, 0, rollout) == RINGSTEP_ERROR_NOT_PENDING);
  ringstep_rollout_release(rollout);
  CHECK(rollout->size == sizeof *rollout && rollout->steps == 0 && rollout->observations == NULL);
  ringstep_rollout_release(rollout);
  ringstep_rollout_release(NULL);
}

int main(int argc, char** argv) {
  if (argc > 1) return serve(argv[1]);
  ringstep_pool* pool = NULL;
  CHECK(try_to_open(argv[0], "adder 1", -1, &pool) == RINGSTEP_ERROR_INVALID_ARGUMENT);

  const uint64_t seed = 10;
  ringstep_batch* batch = guarded_empty(sizeof *batch);
  ringstep_reset_request* request = guarded_empty(sizeof *request);
  request->seed = &seed;
  ringstep_vector* vector = open_envs(argv[0], "adder 1", RINGSTEP_WAIT_SPIN);
  OK(ringstep_vector_reset(vector, request, NULL, 0, batch));

  const uint32_t both[] = {0, 1}, second[] = {1}, *ids = NULL;
  size_t count = 0;
  ringstep_snapshot *all = NULL, *one = NULL, *loaded = NULL;
  OK(ringstep_vector_snapshot(vector, NULL, 0, &all));
  OK(ringstep_vector_snapshot(vector, second, 1, &one));
  OK(ringstep_snapshot_envs(one, &ids, &count));
  CHECK(count == 1 && ids[0] == 1);
  OK(ringstep_vector_restore(vector, one, both, 2, batch));
  CHECK(totals_are(batch, 11, 11));
  OK(ringstep_vector_restore(vector, all, (const uint32_t[]){1, 0}, 2, batch));
  CHECK(totals_are(batch, 11, 10));
  ringstep_vector_free(vector);

  char path[4096];
  CHECK(snprintf(path, sizeof path, "%s.snapshot", argv[0]) < (int)sizeof path);
  OK(ringstep_snapshot_save(all, path));
  OK(ringstep_snapshot_load(path, &loaded));
  CHECK(remove(path) == 0);
  ringstep_snapshot* none = NULL;
  CHECK(ringstep_snapshot_load(path, &none) == RINGSTEP_ERROR_RESOURCE);
  CHECK(ringstep_snapshot_load(argv[0], &none) == RINGSTEP_ERROR_INVALID_ARGUMENT);

  vector = open_envs(argv[0], "adder 1", RINGSTEP_WAIT_SLEEP);
  OK(ringstep_vector_restore(vector, loaded, NULL, 0, batch));
  CHECK(totals_are(batch, 10, 11));
  OK(ringstep_vector_step(vector, actions_for(1), 1, batch));
  CHECK(totals_are(batch, 11, 13));
  roll_out(vector, loaded, batch);
  ringstep_vector_free(vector);

  vector = open_envs(argv[0], "adder 2", RINGSTEP_WAIT_ADAPTIVE);
  CHECK(ringstep_vector_restore(vector, all, NULL, 0, batch) == RINGSTEP_ERROR_INVALID_ARGUMENT);
  ringstep_vector_free(vector);

  ringstep_batch_release(batch);
  ringstep_snapshot_free(all);
  ringstep_snapshot_free(one);
  ringstep_snapshot_free(loaded);
  ringstep_snapshot_free(NULL);
  puts("passed");
  return EXIT_SUCCESS;
}
