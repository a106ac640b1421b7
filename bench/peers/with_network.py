"""CartPoles whose actions are sampled from a 64x64 network, in rollouts that keep their results."""

import itertools
from typing import Any

import numpy as np

from peers import measure

STEPS = 100
_random = np.random.default_rng(0)
_LAYERS = [
    (_random.normal(0, inputs**-0.5, (inputs, outputs)).astype("f"), np.zeros(outputs, "f"))
    for inputs, outputs in itertools.pairwise((4, 64, 64, 2))
]


def _logits(library: Any, observations: Any) -> Any:
    """`library` is NumPy, or JAX's version of it."""
    for weight, bias in _LAYERS[:-1]:
        observations = library.tanh(observations @ weight + bias)
    return observations @ _LAYERS[-1][0] + _LAYERS[-1][1]


def _act_in_jax(key: Any, observations: Any) -> tuple[Any, Any]:
    """Gives a new key too."""
    import jax

    key, own = jax.random.split(key)
    return key, jax.random.categorical(own, _logits(jax.numpy, observations))


def gymnax(env: str, count: int, devices: int, unroll: int) -> Any:
    """The envs and the network are one compiled loop, on each of so many of JAX's CPU devices."""
    import jax

    jax.config.update("jax_num_cpu_devices", devices)
    import gymnax

    single, parameters = gymnax.make(env)

    def keys(key: Any) -> Any:
        return jax.random.split(key, count // devices)

    def begin(key: Any) -> Any:
        return key, *jax.vmap(single.reset, (0, None))(keys(key), parameters)

    def step(carried: Any, _: None) -> Any:
        key, observations, states = carried
        key, actions = _act_in_jax(key, observations)
        key, own = jax.random.split(key)
        seen, states, *results, _ = jax.vmap(single.step, (0, 0, 0, None))(
            keys(own), states, actions, parameters
        )
        return (key, seen, states), (observations, actions, *results)

    def loop(carried: Any) -> Any:
        return jax.lax.scan(step, carried, length=STEPS, unroll=unroll)

    key = jax.random.key(0)
    if devices == 1:
        compiled, carried = jax.jit(loop), begin(key)
    else:
        compiled, carried = jax.pmap(loop), jax.pmap(begin)(jax.random.split(key, devices))

    def collect(_: None) -> Any:
        nonlocal carried
        carried, results = jax.block_until_ready(compiled(carried))
        return results

    collect(None)  # It compiles twice, since the first state has other types than later ones.
    collect(None)
    return measure.stepping(collect, itertools.repeat(None), count * STEPS)


def ringstep(env: str, count: int, library: str) -> Any:
    """The network runs in the caller, in "numpy" or "jax"."""
    import ringstep

    def in_numpy(observations: Any, _env_ids: Any) -> Any:
        logits = _logits(np, observations)
        return (logits[:, 1] - logits[:, 0] > _random.logistic(size=count)).astype(np.int64)

    def in_jax(observations: Any, _env_ids: Any) -> Any:
        nonlocal key
        key, actions = compiled(key, observations)
        return np.asarray(actions)

    if library == "jax":
        import jax

        key, compiled = jax.random.key(0), jax.jit(_act_in_jax)
    envs = ringstep.make_vec(f"ringstep/{env}", count)
    envs.reset(seed=0)

    def collect(_: None) -> Any:
        return envs.rollout(policy=in_jax if library == "jax" else in_numpy, steps=STEPS)

    collect(None)
    return measure.stepping(collect, itertools.repeat(None), count * STEPS)
