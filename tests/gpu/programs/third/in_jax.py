"""JAX programs with one planted cause each. Usage: in_jax.py PROGRAM [time]"""

import zlib

import jax
import jax.numpy as jnp
import numpy as np
import turns

last = []


def python_scan(cured):
    weight, inputs = jnp.eye(512) / 2, [jnp.full((64, 512), float(i)) for i in range(100)]
    cell = jax.jit(lambda h, x: jnp.tanh(h @ weight + x))

    def unroll(h, inputs):
        for x in inputs:
            h = cell(h, x)  # python_scan: launch-bound
        return h

    run = jax.jit(unroll) if cured else unroll
    return lambda: last.__setitem__(slice(None), [run(inputs[0], inputs)])


def packed_records(cured):
    rows = np.random.default_rng(0).integers(0, 50, 1 << 21, dtype=np.uint8).tobytes()
    packed, weight = zlib.compress(rows), jnp.ones((8192, 8192), jnp.bfloat16)
    update = jax.jit(lambda ids, w: jnp.tanh(w @ w + ids.sum()) @ w)

    def next_batch():
        record = rows if cured else zlib.decompress(packed)  # packed_records: input-pipeline
        return np.frombuffer(record, np.uint8, 4096)

    return lambda: last.__setitem__(slice(None), [update(next_batch(), weight)])


if __name__ == "__main__":
    turns.main(globals(), lambda: jax.block_until_ready(last))
