"""JAX programs with one planted cause each. Usage: in_jax.py PROGRAM [time]"""

import jax
import jax.numpy as jnp
import numpy as np
import turns

last = []


def op_by_op(cured):
    def relax(x):
        for _ in range(40):
            x = jnp.sin(x) * 0.5 + jnp.roll(x, 1)  # op_by_op: launch-bound
        return x

    update, field = jax.jit(relax) if cured else relax, jnp.ones(1 << 12)
    return lambda: last.__setitem__(slice(None), [update(field)])


def numpy_noise(cured):
    update = jax.jit(lambda x, noise: jnp.tanh(x * x + noise.mean()))
    field, random = jnp.ones(1 << 28), np.random.default_rng(0)

    def step():
        noise = random.standard_normal(1024 if cured else 1 << 20)[:1024]  # numpy_noise: host-bound
        last[:] = [update(field, noise)]

    return step


if __name__ == "__main__":
    turns.main(globals(), lambda: jax.block_until_ready(last))
