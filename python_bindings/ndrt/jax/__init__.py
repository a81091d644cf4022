"""CTC for JAX, with Optax's arguments. Only this module imports jax."""

from ._loss import ctc_loss

__all__ = ["ctc_loss"]
