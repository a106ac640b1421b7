/* The interface of one environment, in C99. A plug-in includes this header and links nothing.
 *
 * An env has single-env semantics: it resets when told to and never by itself. All callbacks of one
 * process run on one thread. Every struct begins with its size, so that it can grow. */
#ifndef RINGSTEP_ENV_H
#define RINGSTEP_ENV_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RINGSTEP_ENV_ABI_VERSION 1
#define RINGSTEP_MAX_RANK 16
#ifdef _WIN32
#define RINGSTEP_EXPORT __declspec(dllexport)
#else
#define RINGSTEP_EXPORT __attribute__((visibility("default")))
#endif

/* Element types. A bool is one byte, 0 or 1. */
enum {
  RINGSTEP_BOOL,
  RINGSTEP_INT8,
  RINGSTEP_INT16,
  RINGSTEP_INT32,
  RINGSTEP_INT64,
  RINGSTEP_UINT8,
  RINGSTEP_UINT16,
  RINGSTEP_UINT32,
  RINGSTEP_UINT64,
  RINGSTEP_FLOAT16,
  RINGSTEP_FLOAT32,
  RINGSTEP_FLOAT64
};

/* What a tensor's elements mean. */
enum {
  RINGSTEP_BOX,      /* numbers between the bounds, which are not enforced */
  RINGSTEP_DISCRETE, /* whole numbers from low to high, inclusive; other actions are refused */
  RINGSTEP_BINARY    /* 0 or 1; other actions are refused */
};

/* One tensor of an observation or an action, in row-major order. */
typedef struct ringstep_tensor {
  size_t size;      /* sizeof(ringstep_tensor) */
  const char* name; /* may be NULL if it is the only one; named tensors form a Dict in Python */
  int32_t dtype;    /* RINGSTEP_FLOAT32, ... */
  int32_t kind;     /* RINGSTEP_BOX, ... */
  uint32_t rank;    /* 0 for a scalar */
  int64_t shape[RINGSTEP_MAX_RANK];
  double low, high;           /* bounds of every element; may be infinite for a box */
  const double *lows, *highs; /* optional: one bound per element, in place of the above */
} ringstep_tensor;

/* Kinds of value. */
enum {
  RINGSTEP_VALUE_NONE,
  RINGSTEP_VALUE_BOOL,   /* integer (0 or 1); number too when ringstep fills it in */
  RINGSTEP_VALUE_INT,    /* integer; number too when ringstep fills it in */
  RINGSTEP_VALUE_FLOAT,  /* number */
  RINGSTEP_VALUE_STRING, /* data and count: UTF-8; ends with a NUL when ringstep fills it in */
  RINGSTEP_VALUE_BYTES,  /* data and count */
  RINGSTEP_VALUE_ARRAY,  /* data, dtype, rank and shape; count (elements) when ringstep fills it */
  RINGSTEP_VALUE_LIST,   /* first, then each item's next */
  RINGSTEP_VALUE_DICT    /* the same, and each item has a key */
};

/* A node of a tree: configuration, reset options, an info or a parameter. A value passed to a
 * function is borrowed until that function returns. */
typedef struct ringstep_value {
  size_t size; /* sizeof(ringstep_value) */
  int32_t kind;
  int32_t dtype;
  const char* key;
  int64_t integer;
  double number;
  const void* data;
  size_t count;
  uint32_t rank;
  const int64_t* shape;
  const struct ringstep_value* first;
  const struct ringstep_value* next;
} ringstep_value;

/* An empty value. `key` may be NULL outside a dict, here and below. */
static inline ringstep_value ringstep_make_value(const char* key, int32_t kind) {
  ringstep_value value;
  memset(&value, 0, sizeof value);
  value.size = sizeof value;
  value.kind = kind;
  value.key = key;
  return value;
}

static inline ringstep_value ringstep_make_int(const char* key, int64_t integer) {
  ringstep_value value = ringstep_make_value(key, RINGSTEP_VALUE_INT);
  value.integer = integer;
  value.number = (double)integer;
  return value;
}

static inline ringstep_value ringstep_make_float(const char* key, double number) {
  ringstep_value value = ringstep_make_value(key, RINGSTEP_VALUE_FLOAT);
  value.number = number;
  return value;
}

static inline ringstep_value ringstep_make_string(const char* key, const char* text) {
  ringstep_value value = ringstep_make_value(key, RINGSTEP_VALUE_STRING);
  value.data = text;
  value.count = strlen(text);
  return value;
}

/* A dict of `count` keyed items, which it links together and borrows. */
static inline ringstep_value ringstep_make_dict(const char* key, ringstep_value* items,
                                                size_t count) {
  ringstep_value value = ringstep_make_value(key, RINGSTEP_VALUE_DICT);
  value.count = count;
  for (; count > 0; --count) {
    items[count - 1].next = value.first;
    value.first = &items[count - 1];
  }
  return value;
}

/* The item of `dict` with this key, or NULL. `dict` may be NULL. */
static inline const ringstep_value* ringstep_find(const ringstep_value* dict, const char* key) {
  const ringstep_value* item = dict ? dict->first : dict;
  while (item && !(item->key && strcmp(item->key, key) == 0)) item = item->next;
  return item;
}

/* What a callback returns. Python raises RuntimeError, ValueError and AttributeError for these. */
enum {
  RINGSTEP_ENV_OK,
  RINGSTEP_ENV_FAILED,
  RINGSTEP_ENV_INVALID, /* a bad option, action or parameter value */
  RINGSTEP_ENV_UNKNOWN  /* no parameter has that name */
};

/* The services of the process that runs an env. It outlives the env, and copies what it is given.
 */
typedef struct ringstep_host ringstep_host;
struct ringstep_host {
  size_t size;
  /* In describe: declare the next tensor of the observation or of the action. */
  void (*observation)(const ringstep_host* host, const ringstep_tensor* tensor);
  void (*action)(const ringstep_host* host, const ringstep_tensor* tensor);
  /* In describe, optional: each step gives `count` rewards instead of one. */
  void (*rewards)(const ringstep_host* host, uint32_t count);
  /* In reset or step: add one keyed item to the info. */
  void (*info)(const ringstep_host* host, const ringstep_value* item);
  /* In get: the parameter's value. */
  void (*reply)(const ringstep_host* host, const ringstep_value* value);
  /* Says why the callback fails, and returns `status`: return host->fail(host, status, "why"); */
  int (*fail)(const ringstep_host* host, int status, const char* message);
  /* In save: append bytes to the state. */
  void (*state)(const ringstep_host* host, const void* data, size_t count);
};

/* One step of one env. The results start as zeros. */
typedef struct ringstep_transition {
  size_t size;
  const void* const* actions; /* one pointer per action tensor */
  double* reward;
  uint8_t terminated;
  uint8_t truncated;
} ringstep_transition;

/* One step of all the envs of a group. Every array has one row per env and is aligned only to its
 * element. An env whose mask is 0 must keep its state; its rows may be left with any content. */
typedef struct ringstep_transitions {
  size_t size;
  uint32_t count;
  const uint8_t* mask;
  const void* const* actions; /* one array per action tensor */
  void* const* observations;  /* one array per observation tensor; write only */
  double* rewards;            /* write only */
  uint8_t* terminated;        /* 0 or 1 */
  uint8_t* truncated;         /* 0 or 1 */
} ringstep_transitions;

/* An env. `config` is a dict, never NULL: the keywords that the caller gave. */
typedef struct ringstep_env {
  uint32_t abi_version; /* RINGSTEP_ENV_ABI_VERSION */
  uint32_t size;        /* sizeof(ringstep_env) */

  /* Required. Declares the tensors through the host; runs once per process, before create. */
  int (*describe)(const ringstep_host* host, const ringstep_value* config);
  /* Required, unless create_many is set. Makes the pool's env number `index`. */
  int (*create)(const ringstep_host* host, const ringstep_value* config, uint32_t index,
                void** env);
  /* Optional. Frees what create made. */
  void (*destroy)(void* env);
  /* Required. Starts an episode. `seed` is NULL to go on with the env's generator; `options` is a
   * dict or NULL. */
  int (*reset)(void* env, const uint64_t* seed, const ringstep_value* options);
  /* Required. Never called before a reset, nor after an episode's end. */
  int (*step)(void* env, ringstep_transition* transition);
  /* Required. Writes the current observation, one pointer per tensor, and changes nothing else. */
  void (*observe)(const void* env, void* const* observations);

  /* Optional. Read a parameter, through host->reply, and write one. */
  int (*get)(void* env, const char* name);
  int (*set)(void* env, const char* name, const ringstep_value* value);

  /* Optional, all three or none: a worker's envs as one group, for SIMD. create_many replaces
   * create, and puts a handle for each of the pool's envs `first` to `first + count - 1` in `envs`.
   * step_many must give what step and observe would, which still serve calls on a few of the envs.
   * It reports no infos, and if it fails, all the envs that were to be stepped have failed. */
  int (*create_many)(const ringstep_host* host, const ringstep_value* config, uint32_t first,
                     uint32_t count, void** group, void** envs);
  void (*destroy_many)(void* group);
  int (*step_many)(void* group, const ringstep_transitions* transitions);

  /* Optional, all three or none: snapshots. save gives, through host->state, all that later steps,
   * resets and observations depend on, generators and parameters included. load gets those bytes,
   * not aligned, in any env of any process, even one that was never reset. It gets only states that
   * were saved under the same config and `state_name`, so change the name when their layout does.
   */
  const char* state_name;
  int (*save)(void* env);
  int (*load)(void* env, const void* state, size_t count);
} ringstep_env;

/* The one function that a plug-in defines. The table must live as long as the plug-in. */
RINGSTEP_EXPORT const ringstep_env* ringstep_env_entry(void);

#ifdef __cplusplus
}
#endif

#endif
