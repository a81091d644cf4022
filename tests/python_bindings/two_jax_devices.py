"""Prints whether each way to use two devices gives the gradient that one does."""

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from ndrt.jax import ctc_loss

jax.config.update("jax_num_cpu_devices", 2)
logits = np.random.default_rng(0).standard_normal((4, 9, 5), np.float32)
rest = np.zeros((4, 9)), np.arange(8).reshape(4, 2) % 3 + 1, np.zeros((4, 2))
by_sample = PartitionSpec("batch")


def gradient(loss, *arguments):
    return jax.jit(jax.grad(lambda *given: (loss(*given) ** 2).sum()))(*arguments)


whole = gradient(ctc_loss, logits, *rest)
for kind in (AxisType.Explicit, AxisType.Auto):
    mesh = jax.make_mesh((2,), ("batch",), axis_types=(kind,))
    with jax.set_mesh(mesh):
        split = jax.device_put((logits, *rest), NamedSharding(mesh, by_sample))
        found = gradient(ctc_loss, *split)
    print(np.array_equal(found, whole))

mapped = jax.shard_map(ctc_loss, mesh=mesh, in_specs=by_sample, out_specs=by_sample)
print(np.array_equal(gradient(mapped, *split), whole))

# Both devices score the same logits against their own labels.
shared = jax.shard_map(ctc_loss, mesh=mesh, in_specs=(PartitionSpec(), *[by_sample] * 3), out_specs=by_sample)
twice = np.asarray(gradient(ctc_loss, np.tile(logits[:2], (2, 1, 1)), *rest))
print(np.allclose(gradient(shared, logits[:2], *rest), twice[:2] + twice[2:], atol=1e-5))
