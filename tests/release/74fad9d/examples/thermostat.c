/* A simulator that keeps its own main, and its own command line. A pool starts one process of it
 * for each worker: ringstep.make_vec(["./thermostat", "5"], 8) */
#include <ringstep/ringstep.h>
#include <stdio.h>
#include <stdlib.h>

static double outside; /* degrees; what main sets up, every env of the process can use */

static int describe(const ringstep_host* host, const ringstep_value* config) {
  ringstep_tensor tensor = {.size = sizeof tensor, .dtype = RINGSTEP_FLOAT64, .rank = 1};
  (void)config;
  tensor.shape[0] = 1;
  tensor.high = 10;
  host->action(host, &tensor); /* degrees of heating */
  tensor.low = outside;
  tensor.high = outside + 40;
  host->observation(host, &tensor); /* the room's temperature, which is all of an env's state */
  return RINGSTEP_ENV_OK;
}

static int create(const ringstep_host* host, const ringstep_value* config, uint32_t index,
                  void** room) {
  (void)config, (void)index;
  *room = malloc(sizeof(double));
  return *room ? RINGSTEP_ENV_OK : host->fail(host, RINGSTEP_ENV_FAILED, "out of memory");
}

static int reset(void* room, const uint64_t* seed, const ringstep_value* options) {
  (void)seed, (void)options;
  *(double*)room = outside;
  return RINGSTEP_ENV_OK;
}

static int step(void* room, ringstep_transition* transition) {
  double* degrees = room;
  *degrees += *(const double*)transition->actions[0] - (*degrees - outside) / 4;
  *transition->reward = -(*degrees - 20) * (*degrees - 20);
  return RINGSTEP_ENV_OK;
}

static void observe(const void* room, void* const* observations) {
  *(double*)observations[0] = *(const double*)room;
}

int main(int argc, char** argv) {
  const ringstep_env env = {
      RINGSTEP_ENV_ABI_VERSION, sizeof env, describe, create, free, reset, step, observe};
  outside = argc > 1 ? strtod(argv[1], NULL) : 0;
  if (ringstep_serve(&env) == RINGSTEP_OK) return EXIT_SUCCESS;
  fprintf(stderr, "thermostat: %s\n", ringstep_error_message());
  return EXIT_FAILURE;
}
