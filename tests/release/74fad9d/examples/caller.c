/* Walks four corridors to their ends: caller ./libcorridor.so */
#include "check.h"

enum { ENVS = 4 };

int main(int argc, char** argv) {
  ringstep_value length = ringstep_make_int("length", 5);
  const ringstep_value config = ringstep_make_dict(NULL, &length, 1);
  const ringstep_options options = {.size = sizeof options, .config = &config};
  ringstep_pool* pool = NULL;
  ringstep_vector* envs = NULL;
  check(ringstep_pool_open(argc > 1 ? argv[1] : "./libcorridor.so", ENVS, &options, &pool));
  check(ringstep_vector_new(pool, RINGSTEP_NO_AUTORESET, &envs));

  const uint64_t seed = 0;
  const ringstep_reset_request request = {.size = sizeof request, .seed = &seed};
  ringstep_batch batch = {.size = sizeof batch};
  check(ringstep_vector_reset(envs, &request, NULL, 0, &batch));

  const int32_t moves[ENVS] = {1, 1, 1, 1};
  const ringstep_actions actions = {sizeof actions, moves, ENVS, RINGSTEP_INT32};
  double returns[ENVS] = {0};
  for (int finished = 0; finished < ENVS;) {
    check(ringstep_vector_step(envs, &actions, 1, &batch));
    finished = 0;
    for (int row = 0; row < ENVS; ++row) {
      returns[row] += batch.rewards[row];
      finished += batch.terminated[row] || batch.truncated[row];
    }
  }
  printf("returns: %g %g %g %g\n", returns[0], returns[1], returns[2], returns[3]);

  ringstep_batch_release(&batch);
  ringstep_vector_free(envs);
  ringstep_pool_free(pool);
  return EXIT_SUCCESS;
}
