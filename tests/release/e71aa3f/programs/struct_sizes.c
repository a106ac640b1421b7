/* Gives the library every struct at its released size, with garbage in the padding and an
 * inaccessible page right behind it. The program is its own worker. */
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

static ringstep_value* integer(const char* key, int64_t number) {
  ringstep_value* value = guarded(sizeof *value);
  value->size = sizeof *value;
  value->kind = RINGSTEP_VALUE_INT;
  value->dtype = 0;
  value->key = key;
  value->integer = number;
  value->number = (double)number;
  value->data = NULL;
  value->count = value->rank = 0;
  value->shape = NULL;
  value->first = value->next = NULL;
  return value;
}

static ringstep_value* dict(const char* key, int64_t number) {
  ringstep_value* value = integer(NULL, 0);
  value->kind = RINGSTEP_VALUE_DICT;
  value->count = 1;
  value->first = integer(key, number);
  return value;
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

/* The env: a total that starts at seed + options["start"], and gains the product of two actions
 * and the parameter "gain". Its episode ends at 100. */
typedef struct {
  const ringstep_host* host;
  int64_t total, gain;
} adder;

static int describe(const ringstep_host* host, const ringstep_value* config) {
  (void)config;
  host->observation(host, scalar("total"));
  host->action(host, scalar("left"));
  host->action(host, scalar("right"));
  return RINGSTEP_ENV_OK;
}

static int create(const ringstep_host* host, const ringstep_value* config, uint32_t index,
                  void** env) {
  static adder envs[2];
  envs[index] = (adder){host, 0, ringstep_find(config, "gain")->integer};
  *env = &envs[index];
  return RINGSTEP_ENV_OK;
}

static int reset(void* env, const uint64_t* seed, const ringstep_value* options) {
  const ringstep_value* start = ringstep_find(options, "start");
  ((adder*)env)->total = (seed ? (int64_t)*seed : 0) + (start ? start->integer : 0);
  return RINGSTEP_ENV_OK;
}

static int step(void* env, ringstep_transition* transition) {
  adder* self = env;
  const int64_t *left = transition->actions[0], *right = transition->actions[1];
  self->total += *left * *right * self->gain;
  *transition->reward = (double)*left;
  transition->terminated = self->total >= 100;
  self->host->info(self->host, integer("right", *right));
  return RINGSTEP_ENV_OK;
}

static void observe(const void* env, void* const* observations) {
  *(int64_t*)observations[0] = ((const adder*)env)->total;
}

static int get(void* env, const char* name) {
  const adder* self = env;
  self->host->reply(self->host, integer(name, self->gain));
  return RINGSTEP_ENV_OK;
}

static int set(void* env, const char* name, const ringstep_value* value) {
  (void)name;
  ((adder*)env)->gain = value->integer;
  return RINGSTEP_ENV_OK;
}

static int serve(void) {
  ringstep_env* env = guarded(sizeof *env);
  *env = (ringstep_env){RINGSTEP_ENV_ABI_VERSION,
                        sizeof *env,
                        describe,
                        create,
                        NULL,
                        reset,
                        step,
                        observe,
                        get,
                        set};
  return ringstep_serve(env);
}

static ringstep_pool* open_pool(const char* program) {
  ringstep_options* options = guarded(sizeof *options);
  options->size = sizeof *options;
  options->config = dict("gain", 2);
  options->num_workers = 1;
  options->max_restarts = 0;
  options->worker_timeout = 0;
  options->on_warning = NULL;
  options->context = NULL;
  options->keep_global_seeds = 0;
  ringstep_pool* pool = NULL;
  OK(ringstep_pool_open_command((const char*[]){program, "serve", NULL}, 2, options, &pool));
  return pool;
}

/* Two tensors for `count` envs. An array has the released stride, whatever the size is today. */
static ringstep_actions* actions_for(size_t count) {
  static const int64_t data[2][2] = {{1, 2}, {3, 4}};
  ringstep_actions* actions = guarded(2 * sizeof *actions);
  for (int tensor = 0; tensor < 2; ++tensor) {
    actions[tensor].size = sizeof *actions;
    actions[tensor].data = data[tensor];
    actions[tensor].count = count;
    actions[tensor].dtype = RINGSTEP_INT64;
  }
  return actions;
}

static int totals_are(const ringstep_batch* batch, int64_t first, int64_t last) {
  const int64_t* totals = batch->observations;
  return batch->size == sizeof *batch && totals[0] == first && totals[batch->count - 1] == last;
}

int main(int argc, char** argv) {
  if (argc > 1) return serve();
  ringstep_pool* pool = open_pool(argv[0]);
  ringstep_spec* spec = guarded_empty(sizeof *spec);
  OK(ringstep_pool_spec(pool, spec));
  CHECK(spec->size == sizeof *spec && spec->num_envs == 2 && spec->num_workers == 1);
  CHECK(spec->observation_count == 1 && spec->action_count == 2 && spec->reward_count == 1);
  CHECK(strcmp(spec->actions[1]->name, "right") == 0 && spec->observations[0]->high == 1000);

  const uint32_t both[] = {0, 1};
  const uint64_t seed = 10;
  const ringstep_actions* actions = actions_for(2);
  ringstep_batch* batch = guarded_empty(sizeof *batch);
  ringstep_reset_request* request = guarded_empty(sizeof *request);
  request->seed = &seed;
  request->options = dict("start", 20);

  ringstep_vector* vector = NULL;
  OK(ringstep_vector_new(pool, RINGSTEP_SAME_STEP, &vector));
  OK(ringstep_vector_reset(vector, request, NULL, 0, batch));
  CHECK(totals_are(batch, 30, 31));
  OK(ringstep_vector_step(vector, actions, 2, batch));
  CHECK(totals_are(batch, 36, 47) && batch->rewards[1] == 2 && batch->env_ids[1] == 1);
  const ringstep_value* value = NULL;
  OK(ringstep_batch_info(batch, 1, &value));
  CHECK(ringstep_find(value, "right")->integer == 4);
  void* data = NULL;
  OK(ringstep_batch_observations(batch, 0, &data));
  CHECK(data == batch->observations);

  OK(ringstep_pool_set(pool, "gain", integer(NULL, 10), NULL, 0));
  OK(ringstep_pool_get(pool, "gain", 1, &value));
  CHECK(value->integer == 10);
  OK(ringstep_vector_set_autoreset(vector, request, both, 2, 1));
  OK(ringstep_vector_step_async(vector, actions, 2));
  OK(ringstep_vector_step_wait(vector, RINGSTEP_FOREVER, batch));
  CHECK(totals_are(batch, 66, 31) && batch->terminated[1] && !batch->truncated[1]);
  OK(ringstep_batch_final_observation(batch, 1, 0, &data));
  OK(ringstep_batch_final_info(batch, 1, &value));
  CHECK(*(int64_t*)data == 127 && ringstep_find(value, "right")->integer == 4);

  OK(ringstep_vector_send_reset(vector, request, both, 1));
  OK(ringstep_vector_recv(vector, 1, 1, RINGSTEP_FOREVER, batch));
  CHECK(totals_are(batch, 30, 30));
  OK(ringstep_vector_send(vector, actions_for(1), 2, both, 1));
  OK(ringstep_vector_recv(vector, 1, 1, RINGSTEP_FOREVER, batch));
  CHECK(totals_are(batch, 60, 60));
  ringstep_vector_free(vector);

  ringstep_stats* stats = guarded_empty(sizeof *stats);
  OK(ringstep_pool_stats(pool, stats));
  CHECK(stats->size == sizeof *stats && stats->steps == 5 && stats->worker_count == 1);
  CHECK(stats->worker_pids[0] > 0);

  ringstep_single* single = NULL;
  OK(ringstep_single_new(pool, 1, &single));
  OK(ringstep_single_reset(single, &seed, dict("start", 5), batch));
  OK(ringstep_single_step(single, actions_for(1), 2, batch));
  CHECK(totals_are(batch, 45, 45));
  ringstep_single_free(single);

  ringstep_dispatcher* dispatcher = NULL;
  OK(ringstep_dispatcher_new(pool, RINGSTEP_NEXT_STEP, &dispatcher));
  OK(ringstep_dispatcher_reset(dispatcher, request, both, 2, batch));
  OK(ringstep_dispatcher_step(dispatcher, actions, 2, both, 2, batch));
  CHECK(totals_are(batch, 60, 111));
  OK(ringstep_dispatcher_close(dispatcher));
  ringstep_dispatcher_free(dispatcher);

  ringstep_batch_release(batch);
  CHECK(batch->size == sizeof *batch && batch->count == 0 && batch->observations == NULL);
  OK(ringstep_pool_close(pool, RINGSTEP_FOREVER));
  ringstep_pool_free(pool);
  puts("passed");
  return EXIT_SUCCESS;
}
