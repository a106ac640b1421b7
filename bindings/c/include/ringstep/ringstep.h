/* The C API for callers, in C99. Link with -lringstep.
 *
 * A function that returns int returns RINGSTEP_OK or an error, and on an error leaves its results
 * as they were. Arguments are borrowed until it returns, and may be NULL only where that is said.
 * Set a struct's `size` and zero the rest: ringstep_batch batch = {.size = sizeof batch};
 *
 * One thread at a time drives a pool and its views; a dispatcher is the front for many. */
#ifndef RINGSTEP_RINGSTEP_H
#define RINGSTEP_RINGSTEP_H

#include "ringstep/env.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */

enum {
  RINGSTEP_OK,
  RINGSTEP_ERROR_INVALID_ARGUMENT, /* refused before anything was sent; nothing has changed */
  RINGSTEP_ERROR_NEEDS_RESET,      /* the same, for an env that this view must reset first */
  RINGSTEP_ERROR_PENDING,          /* the same, for an env whose last result was not taken */
  RINGSTEP_ERROR_NOT_PENDING,      /* a wait for something that was never started */
  RINGSTEP_ERROR_CLOSED,           /* closed, or the property of the process that forked this one */
  RINGSTEP_ERROR_CONCURRENT,       /* another thread, or a dispatcher, is driving the pool */
  RINGSTEP_ERROR_ENV,              /* an env failed; after a step or a reset it needs a reset */
  RINGSTEP_ERROR_WORKER_DIED,      /* and was not replaced: only closing is left */
  RINGSTEP_ERROR_TIMEOUT,          /* a wait or an env took too long; the work is still pending */
  RINGSTEP_ERROR_CORRUPT,          /* shared memory was overwritten: only closing is left */
  RINGSTEP_ERROR_RESOURCE,         /* the system refused memory, a descriptor or a process */
  RINGSTEP_ERROR_INTERNAL          /* a fault in ringstep */
};

/* What this thread's last failed call said, or "". Valid until its next failure. */
RINGSTEP_EXPORT const char* ringstep_error_message(void);
/* The env that it blamed, or -1. */
RINGSTEP_EXPORT int64_t ringstep_error_env(void);
/* The library's version, such as "0.1.0". */
RINGSTEP_EXPORT const char* ringstep_version(void);

/* Timeouts are in seconds; this one is no limit. */
#define RINGSTEP_FOREVER (-1.0)

/* ---- Pools: envs in worker processes ---- */

typedef struct ringstep_pool ringstep_pool;

/* For num_workers: run native envs in the caller, as a debugger likes. */
#define RINGSTEP_NO_WORKERS (-1)

/* How the caller and the workers wait for each other. */
enum {
  RINGSTEP_WAIT_ADAPTIVE, /* spins, then yields, then sleeps, as far as each pays */
  RINGSTEP_WAIT_SPIN,     /* never sleeps: the lowest latency, for a whole core each */
  RINGSTEP_WAIT_SLEEP     /* sleeps at once: the least load */
};

/* Zero is the default of each field. */
typedef struct ringstep_options {
  size_t size;
  const ringstep_value* config; /* a dict of keywords for each env */
  int32_t num_workers;          /* by default up to one per usable core; at most one per env */
  uint32_t max_restarts;        /* dead or overdue workers to replace, in the pool's life */
  double worker_timeout;        /* for one operation of one env; by default no limit */
  /* Hears of restarts and killed workers, on the thread that drives the pool; by default stderr
   * does. `context` must outlive the pool. */
  void (*on_warning)(void* context, const char* message);
  void* context;
  uint8_t keep_global_seeds; /* 1: a seeded reset leaves Python envs' global generators alone */
  /* RINGSTEP_WAIT_ADAPTIVE, ... It is so wide to lie past the padding of the struct without it. */
  int64_t wait;
} ringstep_options;

/* Each starts the workers, builds the envs, and gives a handle for ringstep_pool_free. `options`
 * may be NULL. `name` is a built-in id, such as "ringstep/CartPole-v1", or a plug-in's path. */
RINGSTEP_EXPORT int ringstep_pool_open(const char* name, uint32_t num_envs,
                                       const ringstep_options* options, ringstep_pool** pool);
/* `argv` ends with NULL, and names a program that calls ringstep_serve. */
RINGSTEP_EXPORT int ringstep_pool_open_command(const char* const* argv, uint32_t num_envs,
                                               const ringstep_options* options,
                                               ringstep_pool** pool);
/* `python` is an interpreter that has the ringstep package; NULL means "python3". The built-in
 * MuJoCo envs, such as "ringstep/Ant-v5", are opened with this too. */
RINGSTEP_EXPORT int ringstep_pool_open_gymnasium(const char* id, const char* python,
                                                 uint32_t num_envs, const ringstep_options* options,
                                                 ringstep_pool** pool);
/* Closes the envs and ends the workers now, killing those still busy at the timeout, or with
 * RINGSTEP_FOREVER those that spend 300 s in one env's close, or 5 s in another operation. Handles
 * must still be freed. */
RINGSTEP_EXPORT int ringstep_pool_close(ringstep_pool* pool, double timeout);
/* The pool closes when it and all its views are freed, in any order. Like each of the functions
 * that free, this takes NULL. */
RINGSTEP_EXPORT void ringstep_pool_free(ringstep_pool* pool);

/* The tensors are valid until ringstep_pool_free. Where one has `lows` and `highs`, its `low` and
 * `high` are their extremes. */
typedef struct ringstep_spec {
  size_t size;
  uint32_t num_envs, num_workers;
  size_t observation_count, action_count; /* tensors */
  size_t reward_count;                    /* numbers for each env in each step */
  const ringstep_tensor* const* observations;
  const ringstep_tensor* const* actions;
} ringstep_spec;

RINGSTEP_EXPORT int ringstep_pool_spec(const ringstep_pool* pool, ringstep_spec* spec);

/* A parameter of a native env, or an attribute of a Python one. The value is valid until this
 * thread's next ringstep_pool_get. */
RINGSTEP_EXPORT int ringstep_pool_get(ringstep_pool* pool, const char* name, uint32_t env,
                                      const ringstep_value** value);
/* With `envs` NULL and `env_count` 0, in all envs. A replacement worker gets it again. */
RINGSTEP_EXPORT int ringstep_pool_set(ringstep_pool* pool, const char* name,
                                      const ringstep_value* value, const uint32_t* envs,
                                      size_t env_count);

/* Figures since the pool opened; times in seconds. The arrays are valid until this thread's next
 * ringstep_pool_stats. */
typedef struct ringstep_stats {
  size_t size;
  uint64_t steps; /* one for each env in each step */
  uint64_t leased_batches, copied_batches;
  uint64_t restarts;
  double elapsed;
  double env_time;                               /* in envs' steps, summed over the workers */
  double wait_time;                              /* the caller's, for steps */
  double latency_p50, latency_p99, latency_p999; /* of one such wait */
  int64_t slowest_env;                           /* -1 if unknown */
  double slowest_env_time;                       /* its mean step */
  size_t worker_count;                           /* live processes, each with an item below */
  const double* worker_load;                     /* its share of `elapsed` spent in steps */
  const int32_t* worker_pids;
} ringstep_stats;

RINGSTEP_EXPORT int ringstep_pool_stats(ringstep_pool* pool, ringstep_stats* stats);

/* ---- What goes in and what comes out ---- */

/* One action tensor for several envs, row after row. Any dtype will do if the values fit the
 * spec's. Functions take an array of these, one for each action tensor. */
typedef struct ringstep_actions {
  size_t size;
  const void* data;
  size_t count; /* elements, of all the envs together */
  int32_t dtype;
} ringstep_actions;

/* Where a function takes one of these, NULL is the same as all zeros. */
typedef struct ringstep_reset_request {
  size_t size;
  const uint64_t* seed;  /* env i gets *seed + i; without a seed it goes on with its generator */
  const uint64_t* seeds; /* in place of that, one for each env that the call names */
  size_t seed_count;
  const ringstep_value* options; /* a dict, for each env */
} ringstep_reset_request;

/* Results, one row per env, usually in the memory that the workers wrote. They are the caller's,
 * to keep or to edit, even after the pool is gone, until ringstep_batch_release or until a call
 * succeeds in filling this struct again. It may be moved, also to another thread, but not copied.
 */
typedef struct ringstep_batch {
  size_t size;
  uint32_t count;
  const uint32_t* env_ids;
  void* observations; /* the first tensor, or NULL if there is none */
  double* rewards;    /* reward_count to a row */
  uint8_t* terminated;
  uint8_t* truncated;
  void* internal[2];
} ringstep_batch;

/* What these give is valid as long as the batch's results. An info is a dict. */
RINGSTEP_EXPORT int ringstep_batch_observations(const ringstep_batch* batch, size_t tensor,
                                                void** data);
RINGSTEP_EXPORT int ringstep_batch_info(ringstep_batch* batch, uint32_t row,
                                        const ringstep_value** info);
/* With RINGSTEP_SAME_STEP, how a row's episode ended; otherwise NULL and an empty dict. */
RINGSTEP_EXPORT int ringstep_batch_final_observation(const ringstep_batch* batch, uint32_t row,
                                                     size_t tensor, void** data);
RINGSTEP_EXPORT int ringstep_batch_final_info(ringstep_batch* batch, uint32_t row,
                                              const ringstep_value** info);
/* Leaves the struct empty, and ready for use. Takes NULL, or an empty one. */
RINGSTEP_EXPORT void ringstep_batch_release(ringstep_batch* batch);

/* After RINGSTEP_ERROR_ENV from a step, a reset or a restore: the rows of that call's other envs.
 * It gives them once, before this thread's next failure or ringstep_pool_free. If there are none to
 * give, RINGSTEP_ERROR_NOT_PENDING. */
RINGSTEP_EXPORT int ringstep_error_batch(ringstep_batch* batch);

/* ---- Vector views: batches in, batches out, and automatic resets ---- */

typedef struct ringstep_vector ringstep_vector;

/* What happens at an episode's end. */
enum {
  RINGSTEP_NEXT_STEP,   /* the next step ignores its action, resets, and gives reward 0 */
  RINGSTEP_SAME_STEP,   /* the same step resets, and gives a final observation and info too */
  RINGSTEP_NO_AUTORESET /* the env repeats its observation and flags, with reward 0, until reset */
};

/* Several views may share a pool; each must reset an env that another drove last. */
RINGSTEP_EXPORT int ringstep_vector_new(ringstep_pool* pool, int32_t autoreset,
                                        ringstep_vector** vector);
RINGSTEP_EXPORT void ringstep_vector_free(ringstep_vector* vector);

/* First waits for whatever is pending, and drops it. `mask` is NULL, or has a flag for each env;
 * those with 0 only repeat their observation. */
RINGSTEP_EXPORT int ringstep_vector_reset(ringstep_vector* vector,
                                          const ringstep_reset_request* request,
                                          const uint8_t* mask, size_t mask_count,
                                          ringstep_batch* batch);
RINGSTEP_EXPORT int ringstep_vector_step(ringstep_vector* vector, const ringstep_actions* actions,
                                         size_t tensors, ringstep_batch* batch);
/* A step in two halves. After a timeout it is still pending. */
RINGSTEP_EXPORT int ringstep_vector_step_async(ringstep_vector* vector,
                                               const ringstep_actions* actions, size_t tensors);
RINGSTEP_EXPORT int ringstep_vector_step_wait(ringstep_vector* vector, double timeout,
                                              ringstep_batch* batch);

/* First-ready stepping: start some envs, and take whichever have finished. */
RINGSTEP_EXPORT int ringstep_vector_send(ringstep_vector* vector, const ringstep_actions* actions,
                                         size_t tensors, const uint32_t* envs, size_t env_count);
/* With `envs` NULL and `env_count` 0, all envs. */
RINGSTEP_EXPORT int ringstep_vector_send_reset(ringstep_vector* vector,
                                               const ringstep_reset_request* request,
                                               const uint32_t* envs, size_t env_count);
/* Waits for `min_envs`, and gives up to `max_envs`, the longest finished first. At the timeout it
 * succeeds with what is ready, which may be nothing. */
RINGSTEP_EXPORT int ringstep_vector_recv(ringstep_vector* vector, uint32_t min_envs,
                                         uint32_t max_envs, double timeout, ringstep_batch* batch);

/* Gives the envs' automatic resets a seed and options: only the next if `once` is 1, else all from
 * now on. An empty request takes that back. */
RINGSTEP_EXPORT int ringstep_vector_set_autoreset(ringstep_vector* vector,
                                                  const ringstep_reset_request* request,
                                                  const uint32_t* envs, size_t env_count, int once);

/* ---- Snapshots: the states of envs, from which the same actions give the same bits ---- */

/* It never changes and needs no pool. The states of Python envs are pickles: trust their source. */
typedef struct ringstep_snapshot ringstep_snapshot;

/* With `envs` NULL and `env_count` 0, of all envs. Gives a handle for ringstep_snapshot_free. */
RINGSTEP_EXPORT int ringstep_vector_snapshot(ringstep_vector* vector, const uint32_t* envs,
                                             size_t env_count, ringstep_snapshot** snapshot);
/* Like a reset, it drops what is pending and gives every env's observation. One state goes to all
 * of `envs`, and several go to them in order. With `envs` NULL and `env_count` 0, states go back to
 * their own envs; or, in a pool of another size, to all in order. The state of a pool of one goes
 * to all, and any other single state is refused. So is a snapshot of other envs, with nothing
 * changed. Envs that get no state keep what they have pending for ringstep_vector_recv. */
RINGSTEP_EXPORT int ringstep_vector_restore(ringstep_vector* vector,
                                            const ringstep_snapshot* snapshot, const uint32_t* envs,
                                            size_t env_count, ringstep_batch* batch);
/* A restore of `envs`, which must have no result pending. ringstep_vector_recv gives their rows,
 * and the other envs cost it nothing. It waits only until these have said that they can take the
 * states. */
RINGSTEP_EXPORT int ringstep_vector_send_restore(ringstep_vector* vector,
                                                 const ringstep_snapshot* snapshot,
                                                 const uint32_t* envs, size_t env_count);
/* If the process is killed meanwhile, the path keeps its old content. A file that cannot be written
 * or read gives RINGSTEP_ERROR_RESOURCE; one that is damaged, cut, newer or no snapshot gives
 * RINGSTEP_ERROR_INVALID_ARGUMENT. */
RINGSTEP_EXPORT int ringstep_snapshot_save(const ringstep_snapshot* snapshot, const char* path);
RINGSTEP_EXPORT int ringstep_snapshot_load(const char* path, ringstep_snapshot** snapshot);
/* The env that each state came from. The array is valid as long as the snapshot. */
RINGSTEP_EXPORT int ringstep_snapshot_envs(const ringstep_snapshot* snapshot, const uint32_t** envs,
                                           size_t* env_count);
RINGSTEP_EXPORT void ringstep_snapshot_free(ringstep_snapshot* snapshot);

/* ---- Rollouts: many steps with one barrier ---- */

/* Zero is the default of each field. */
typedef struct ringstep_rollout_options {
  size_t size;
  const ringstep_snapshot* start; /* is restored first; by default the envs go on */
  uint64_t infos;                 /* 1: the batches of ringstep_rollout_step have infos */
} ringstep_rollout_options;

/* Each array has the rows of one step after those of the last. They are the caller's on the same
 * terms as a batch's, until ringstep_rollout_release. */
typedef struct ringstep_rollout {
  size_t size;
  uint32_t steps, num_envs;
  void* observations; /* the first tensor or NULL, for steps + 1: those at the start come first */
  double* rewards;
  uint8_t* terminated;
  uint8_t* truncated;
  void* internal;
} ringstep_rollout;

/* As `steps` calls of ringstep_vector_step. Each tensor has the actions of one step after those of
 * the last. An env that fails sits out the rest, and then the call fails. `options` may be NULL. */
RINGSTEP_EXPORT int ringstep_vector_rollout(ringstep_vector* vector,
                                            const ringstep_actions* actions, size_t tensors,
                                            uint32_t steps, const ringstep_rollout_options* options,
                                            ringstep_rollout* rollout);
/* Goes on waiting for one that RINGSTEP_ERROR_TIMEOUT has left pending. */
RINGSTEP_EXPORT int ringstep_vector_rollout_wait(ringstep_vector* vector, double timeout,
                                                 ringstep_rollout* rollout);
/* After RINGSTEP_ERROR_ENV from a rollout: its results, as for ringstep_error_batch. From an env's
 * failure on, its rows are zero and not valid. */
RINGSTEP_EXPORT int ringstep_error_rollout(ringstep_rollout* rollout);
RINGSTEP_EXPORT int ringstep_rollout_observations(const ringstep_rollout* rollout, size_t tensor,
                                                  void** data);
/* Writes a byte for each row of each step to `valid`: 1 if the row is a transition, and 0 if the
 * env spent the step on a reset, was parked, or had lost its episode with a worker. */
RINGSTEP_EXPORT int ringstep_rollout_valid(const ringstep_rollout* rollout, uint8_t* valid);
/* What one of the steps would have given, final observations included. It views the same rows. */
RINGSTEP_EXPORT int ringstep_rollout_step(const ringstep_rollout* rollout, uint32_t step,
                                          ringstep_batch* batch);
/* Leaves the struct empty, and ready for use. Takes NULL, or an empty one. */
RINGSTEP_EXPORT void ringstep_rollout_release(ringstep_rollout* rollout);

/* ---- Single views: one env that never resets itself. Its batches have one row. ---- */

typedef struct ringstep_single ringstep_single;

RINGSTEP_EXPORT int ringstep_single_new(ringstep_pool* pool, uint32_t env,
                                        ringstep_single** single);
RINGSTEP_EXPORT void ringstep_single_free(ringstep_single* single);
/* `seed`, which the env gets as it is, and `options` may be NULL. */
RINGSTEP_EXPORT int ringstep_single_reset(ringstep_single* single, const uint64_t* seed,
                                          const ringstep_value* options, ringstep_batch* batch);
/* After an episode's end, RINGSTEP_ERROR_NEEDS_RESET. */
RINGSTEP_EXPORT int ringstep_single_step(ringstep_single* single, const ringstep_actions* actions,
                                         size_t tensors, ringstep_batch* batch);

/* ---- Dispatchers: many threads, each with envs of its own ---- */

typedef struct ringstep_dispatcher ringstep_dispatcher;

/* Until it is closed or freed, other calls that drive the pool get RINGSTEP_ERROR_CONCURRENT. */
RINGSTEP_EXPORT int ringstep_dispatcher_new(ringstep_pool* pool, int32_t autoreset,
                                            ringstep_dispatcher** dispatcher);
RINGSTEP_EXPORT void ringstep_dispatcher_free(ringstep_dispatcher* dispatcher);
/* Any thread may call these three. The batch has a row for each of `envs`, in that order. */
RINGSTEP_EXPORT int ringstep_dispatcher_reset(ringstep_dispatcher* dispatcher,
                                              const ringstep_reset_request* request,
                                              const uint32_t* envs, size_t env_count,
                                              ringstep_batch* batch);
RINGSTEP_EXPORT int ringstep_dispatcher_step(ringstep_dispatcher* dispatcher,
                                             const ringstep_actions* actions, size_t tensors,
                                             const uint32_t* envs, size_t env_count,
                                             ringstep_batch* batch);
/* Calls in progress and later ones get RINGSTEP_ERROR_CLOSED. The pool stays open. */
RINGSTEP_EXPORT int ringstep_dispatcher_close(ringstep_dispatcher* dispatcher);

/* ---- Being a worker ---- */

/* For a simulator with its own main: runs envs for the pool that started this process, and returns
 * when that closes. Fails at once if no pool did. */
RINGSTEP_EXPORT int ringstep_serve(const ringstep_env* env);

#ifdef __cplusplus
}
#endif

#endif
