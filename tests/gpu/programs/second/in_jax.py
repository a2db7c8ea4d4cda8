"""JAX programs with one planted cause each. Usage: in_jax.py PROGRAM [time]"""

import jax
import jax.numpy as jnp
import numpy as np
import turns

last = []


def host_weights(cured):
    weights = np.ones((4096, 4096), np.float32)
    weights, batch = jnp.asarray(weights) if cured else weights, jnp.ones((8192, 4096))
    apply = jax.jit(lambda x, w: jnp.tanh(x @ w))

    def step():
        last[:] = [apply(batch, weights)]  # host_weights: copies

    return step


def watched_residual(cured):
    @jax.jit
    def relax(x):
        y = 0.5 * (jnp.roll(x, 1) + jnp.roll(x, -1))
        return y, jnp.abs(y - x).max()

    last[:] = [jnp.arange(1 << 25, dtype=jnp.float32)]

    def step():
        for _ in range(20):
            last[0], residual = relax(last[0])
            if not cured and float(residual) < 0:  # watched_residual: sync
                break

    return step


if __name__ == "__main__":
    turns.main(globals(), lambda: jax.block_until_ready(last))
