/* Steps a Python env from C, without embedding Python: half_cheetah [INTERPRETER [ID]]
 * The interpreter needs the packages ringstep and gymnasium[mujoco]. With the id
 * ringstep/HalfCheetah-v5 it only builds the model, and the steps are native. */
#include "check.h"

enum { ENVS = 2, STEPS = 20 };

int main(int argc, char** argv) {
  const char* python = argc > 1 ? argv[1] : NULL;
  const char* id = argc > 2 ? argv[2] : "HalfCheetah-v5";
  ringstep_pool* pool = NULL;
  ringstep_vector* envs = NULL;
  ringstep_spec spec = {.size = sizeof spec};
  check(ringstep_pool_open_gymnasium(id, python, ENVS, NULL, &pool));
  check(ringstep_pool_spec(pool, &spec));
  check(ringstep_vector_new(pool, RINGSTEP_NEXT_STEP, &envs));

  const size_t count = ENVS * (size_t)spec.actions[0]->shape[0];
  float* torques = malloc(count * sizeof *torques);
  if (torques == NULL) return EXIT_FAILURE;
  for (size_t i = 0; i < count; ++i) torques[i] = 0.5F;
  const ringstep_actions actions = {sizeof actions, torques, count, RINGSTEP_FLOAT32};

  const uint64_t seed = 7;
  ringstep_batch batch = {.size = sizeof batch};
  check(ringstep_vector_reset(
      envs, &(ringstep_reset_request){sizeof(ringstep_reset_request), &seed}, NULL, 0, &batch));
  for (int i = 0; i < STEPS; ++i) check(ringstep_vector_step(envs, &actions, 1, &batch));

  puts("env height reward x_position");
  for (uint32_t row = 0; row < batch.count; ++row) {
    const double* observation = (double*)batch.observations + row * spec.observations[0]->shape[0];
    const ringstep_value* info = NULL;
    check(ringstep_batch_info(&batch, row, &info));
    printf("%u %.17g %.17g %.17g\n", batch.env_ids[row], observation[0], batch.rewards[row],
           ringstep_find(info, "x_position")->number);
  }

  free(torques);
  ringstep_batch_release(&batch);
  ringstep_vector_free(envs);
  ringstep_pool_free(pool);
  return EXIT_SUCCESS;
}
