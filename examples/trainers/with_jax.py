"""Trains CartPole with PPO in JAX. Collecting a batch and learning from it is one jitted call."""

from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import optax
from gymnasium.vector import VectorEnv
from jax.experimental import io_callback

import ringstep

GAMMA, LAMBDA, HORIZON, EPOCHS = 0.98, 0.9, 64, 10
Layers = list[tuple[jax.Array, jax.Array]]
Params = dict[str, Layers]


def step(envs: VectorEnv, obs: jax.Array, actions: jax.Array) -> tuple[jax.Array, ...]:
    """Steps `envs`, which is in SameStep mode, from jitted code. `obs` gives only its shape."""

    def on_host(actions: jax.Array) -> tuple[np.ndarray, ...]:
        obs, rewards, terminated, truncated, infos = envs.step(np.asarray(actions))
        reached = obs.copy()  # Where an episode ended, obs is already the next one's.
        for i in np.flatnonzero(terminated | truncated):
            reached[i] = infos["final_obs"][i]
        return obs, reached, rewards.astype(np.float32), terminated, truncated

    rewards, flags = jnp.zeros(envs.num_envs, jnp.float32), jnp.zeros(envs.num_envs, bool)
    return io_callback(on_host, (obs, obs, rewards, flags, flags), actions, ordered=True)


def make_params(seed: int) -> Params:
    random = np.random.default_rng(seed)

    def layers(*sizes: int) -> Layers:
        weights = [random.normal(0, n**-0.5, (n, m)) for n, m in pairwise(sizes)]
        return [(jnp.float32(w), jnp.zeros(w.shape[1], jnp.float32)) for w in weights]

    return {"actor": layers(4, 64, 2), "critic": layers(4, 64, 64, 1)}


def forward(layers: Layers, x: jax.Array) -> jax.Array:
    for weights, bias in layers[:-1]:
        x = jnp.tanh(x @ weights + bias)
    return x @ layers[-1][0] + layers[-1][1]


def log_prob(params: Params, obs: jax.Array, actions: jax.Array) -> jax.Array:
    return -optax.softmax_cross_entropy_with_integer_labels(forward(params["actor"], obs), actions)


def train(envs: VectorEnv, params: Params, steps: int, seed: int) -> Params:
    """Takes `steps` steps of all envs together, and returns the new parameters."""
    optimizer = optax.adam(3e-3)

    @jax.jit
    def iterate(params: Params, state: optax.OptState, obs: jax.Array, key: jax.Array) -> tuple:
        def collect(obs: jax.Array, key: jax.Array) -> tuple:
            actions = jax.random.categorical(key, forward(params["actor"], obs))
            next_obs, *results = step(envs, obs, actions)
            return next_obs, (obs, actions, *results)

        obs, batch = jax.lax.scan(collect, obs, jax.random.split(key, HORIZON))
        seen, actions, reached, rewards, terminated, truncated = batch
        values, next_values = forward(params["critic"], jnp.stack([seen, reached]))[..., 0]
        errors = rewards + GAMMA * ~terminated * next_values - values
        decays = GAMMA * LAMBDA * ~(terminated | truncated)
        _, advantages = jax.lax.scan(
            lambda later, now: (now[0] + now[1] * later,) * 2,
            jnp.zeros_like(errors[0]),
            (errors, decays),
            reverse=True,
        )
        scaled, old = jax.nn.standardize(advantages, axis=(0, 1)), log_prob(params, seen, actions)

        def loss(params: Params) -> jax.Array:
            ratio = jnp.exp(log_prob(params, seen, actions) - old)
            gain = jnp.minimum(ratio * scaled, ratio.clip(0.8, 1.2) * scaled)
            misses = forward(params["critic"], seen)[..., 0] - (values + advantages)
            return jnp.mean(misses**2 - gain)

        def update(_: int, carry: tuple) -> tuple:
            updates, state = optimizer.update(jax.grad(loss)(carry[0]), carry[1])
            return optax.apply_updates(carry[0], updates), state

        return *jax.lax.fori_loop(0, EPOCHS, update, (params, state)), obs

    state, (obs, _) = optimizer.init(params), envs.reset(seed=seed)
    for key in jax.random.split(jax.random.key(seed), steps // (HORIZON * envs.num_envs)):
        params, state, obs = iterate(params, state, obs, key)
    jax.effects_barrier()  # A jitted call may return while its callbacks still step the envs.
    return params


def mean_return(envs: VectorEnv, params: Params) -> float:
    logits, random = jax.jit(partial(forward, params["actor"])), np.random.default_rng(0)

    def act(obs: np.ndarray) -> np.ndarray:
        return (np.asarray(logits(obs)) + random.gumbel(size=(len(obs), 2))).argmax(axis=1)

    return float(np.mean([e.rewards.sum() for e in ringstep.run_episodes(envs, act, 32, seed=0)]))


def main(seed: int = 0) -> None:
    with ringstep.make_vec("CartPole-v1", 16, autoreset_mode="SameStep") as envs:
        params = make_params(seed)
        print(f"mean return before: {mean_return(envs, params):.1f}")
        params = train(envs, params, steps=50 * 1024, seed=seed)
        print(f"mean return after: {mean_return(envs, params):.1f}")


if __name__ == "__main__":
    main()
