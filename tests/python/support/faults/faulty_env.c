/* An env whose every observation can be checked, and which goes wrong on request.
 * faulty.py has its twin in Python, and describes both. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <fcntl.h>
#include <sys/wait.h>
#endif

#include "ringstep/env.h"

enum { INDEX, KEY, TIME, STATE, GAIN, FILLER, PATH_BYTES = 4096 };

static const uint64_t multiplier = 6364136223846793005U;

typedef struct {
  const ringstep_host* host;
  char plan[PATH_BYTES / 2];
  uint64_t words, index, generator, key, time, state, gain;
} faulty;

static uint64_t words_in(const ringstep_value* config) {
  return (uint64_t)ringstep_find(config, "words")->integer;
}

static void sleep_a_moment(void) {
#ifdef _WIN32
  Sleep(1);
#else
  const struct timespec moment = {0, 1000000};
  nanosleep(&moment, NULL);
#endif
}

static void wait_for_file(const faulty* env, const char* name) {
  char path[PATH_BYTES];
  snprintf(path, sizeof path, "%s/%s", env->plan, name);
  while (access(path, F_OK) != 0) sleep_a_moment();
}

#ifdef _WIN32
/* Where the segment of this name is mapped. Only the size in its header tells which it is. */
static uint8_t* find_segment(const char* name, size_t* bytes) {
  enum { BELL = 384, CONTROL = 5376 + 2 * 128 * 1024 };
  MEMORY_BASIC_INFORMATION part;
  for (uint8_t* at = NULL; VirtualQuery(at, &part, sizeof part); at += part.RegionSize) {
    if (part.Type != MEM_MAPPED || part.State != MEM_COMMIT || part.Protect != PAGE_READWRITE ||
        memcmp(at, "ringstep", 8) != 0) {
      continue;
    }
    memcpy(bytes, at + 16, sizeof *bytes);
    if (strstr(name, *bytes == BELL ? "bell" : *bytes == CONTROL ? "control" : "data")) return at;
  }
  *bytes = 0;
  return NULL;
}

/* Returns whether the operation is to fail. */
static int commit_systems_own(const faulty* env, const char* fault) {
  (void)env;
  if (strcmp(fault, "kill") == 0) TerminateProcess(GetCurrentProcess(), 9);
  return 0;
}
#else
/* Closes all but the standard streams, and gives the numbers to the file `own`. */
static void reuse_descriptors(const faulty* env) {
  char path[PATH_BYTES];
  snprintf(path, sizeof path, "%s/own", env->plan);
  for (int file = 3; file < 256; ++file) close(file);
  for (int file = 3; file < 256; ++file) open(path, O_RDWR | O_CREAT, 0600);
}

/* Where the segment of this name is mapped. */
static uint8_t* find_segment(const char* name, size_t* bytes) {
  char line[PATH_BYTES];
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps) && !strstr(line, name)) continue;
  fclose(maps);
  char* rest = NULL;
  const uintptr_t begin = strtoul(line, &rest, 16);
  *bytes = strstr(line, name) ? strtoul(rest + 1, NULL, 16) - begin : 0;
  return (uint8_t*)begin; /* NOLINT(performance-no-int-to-ptr) */
}

/* Returns whether the operation is to fail. */
static int commit_systems_own(const faulty* env, const char* fault) {
  const pid_t child = strcmp(fault, "fork") == 0 ? fork() : -1;
  if (child > 0) waitpid(child, NULL, 0);
  if (strcmp(fault, "kill") == 0) raise(SIGKILL);
  if (strcmp(fault, "exec") == 0) execlp("sleep", "sleep", "600", (char*)NULL);
  if (strcmp(fault, "descriptors") == 0) reuse_descriptors(env);
  return child == 0;
}
#endif

/* `request`: a segment's name, an offset, a count, and a byte to write, or 256 for noise. */
static void scribble(char* request) {
  size_t bytes = 0;
  volatile uint8_t* segment = find_segment(strtok(request, " "), &bytes);
  size_t at = strtoul(strtok(NULL, " "), NULL, 10);
  const size_t stop = at + strtoul(strtok(NULL, " "), NULL, 10);
  const uint64_t byte = strtoul(strtok(NULL, " "), NULL, 10);
  for (uint64_t noise = at + 1; at < stop && at < bytes; ++at) {
    noise = noise * multiplier + 1;
    segment[at] = (uint8_t)(byte < 256 ? byte : noise >> 56);
  }
}

static int misbehave(const faulty* env, const char* operation) {
  if (!env->plan[0]) return RINGSTEP_ENV_OK;
  char path[PATH_BYTES];
  char text[128] = {0};
  snprintf(path, sizeof path, "%s/%s-%d", env->plan, operation, (int)env->index);
  FILE* file = fopen(path, "rb");
  if (!file) return RINGSTEP_ENV_OK;
  if (fread(text, 1, sizeof text - 1, file) == 0) abort();
  fclose(file);
  const int always = strncmp(text, "always ", 7) == 0;
  char* fault = always ? text + 7 : text;
  if (!always) unlink(path);

  if (commit_systems_own(env, fault) || strcmp(fault, "raise") == 0)
    return env->host->fail(env->host, RINGSTEP_ENV_FAILED, "boom");
  if (strcmp(fault, "segfault") == 0) *(volatile char*)(void*)&multiplier = 0;
  if (strcmp(fault, "abort") == 0) abort();
  if (strcmp(fault, "exit") == 0) exit(0);
  if (strncmp(fault, "scribble ", 9) == 0) scribble(fault + 9);
  if (strcmp(fault, "wait") == 0) wait_for_file(env, "go");
  while (strcmp(fault, "hang") == 0) sleep_a_moment();
  return RINGSTEP_ENV_OK;
}

static int describe(const ringstep_host* host, const ringstep_value* config) {
  const ringstep_tensor observation = {.size = sizeof observation,
                                       .dtype = RINGSTEP_UINT64,
                                       .rank = 1,
                                       .shape = {(int64_t)words_in(config)},
                                       .high = 0x1p64};
  const ringstep_tensor action = {
      .size = sizeof action, .dtype = RINGSTEP_INT64, .kind = RINGSTEP_DISCRETE, .high = 255};
  host->observation(host, &observation);
  host->action(host, &action);
  return RINGSTEP_ENV_OK;
}

static int create(const ringstep_host* host, const ringstep_value* config, uint32_t index,
                  void** out) {
  faulty* env = calloc(1, sizeof *env);
  env->host = host;
  env->index = index;
  env->words = words_in(config);
  snprintf(env->plan, sizeof env->plan, "%s", (const char*)ringstep_find(config, "plan")->data);
  *out = env;
  return misbehave(env, "construction");
}

static void destroy(void* env) {
  misbehave(env, "close");
  free(env);
}

static int reset(void* self, const uint64_t* seed, const ringstep_value* options) {
  faulty* env = self;
  (void)options;
  env->generator = (seed ? *seed : env->generator) * multiplier + 1;
  env->key = env->state = env->generator;
  env->time = 0;
  return misbehave(env, "reset");
}

static int step(void* self, ringstep_transition* transition) {
  faulty* env = self;
  const uint64_t action = *(const uint64_t*)transition->actions[0];
  env->state = env->state * multiplier + action;
  ++env->time;
  *transition->reward = (double)(action + 1);
  transition->terminated = env->time == 5 + env->index % 3;
  const ringstep_value time = ringstep_make_int("time", (int64_t)env->time);
  env->host->info(env->host, &time);
  return misbehave(env, "step");
}

static void observe(const void* self, void* const* observations) {
  const faulty* env = self;
  const uint64_t head[FILLER] = {env->index, env->key, env->time, env->state, env->gain};
  uint64_t* words = observations[0];
  uint64_t sum = 0;
  for (uint64_t i = 0; i + 1 < env->words; ++i) {
    if (i == FILLER) misbehave(env, "observe");
    sum += words[i] = i < FILLER ? head[i] : env->state + i;
  }
  words[env->words - 1] = ~sum;
}

static int get(void* self, const char* name) {
  const faulty* env = self;
  if (strcmp(name, "gain") != 0) return RINGSTEP_ENV_UNKNOWN;
  const ringstep_value gain = ringstep_make_int(NULL, (int64_t)env->gain);
  env->host->reply(env->host, &gain);
  return misbehave(env, "get");
}

static int set(void* self, const char* name, const ringstep_value* value) {
  faulty* env = self;
  if (strcmp(name, "gain") != 0) return RINGSTEP_ENV_UNKNOWN;
  const int status = misbehave(env, "set");
  if (status == RINGSTEP_ENV_OK) env->gain = (uint64_t)value->integer;
  return status;
}

const ringstep_env* ringstep_env_entry(void) {
  static const ringstep_env table = {RINGSTEP_ENV_ABI_VERSION,
                                     sizeof table,
                                     describe,
                                     create,
                                     destroy,
                                     reset,
                                     step,
                                     observe,
                                     get,
                                     set};
  return &table;
}
