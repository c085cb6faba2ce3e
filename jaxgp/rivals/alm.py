"""The associative learning model (DeLosh, Busemeyer & McDaniel, 1997)."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxgp.arithmetic.elementary import exp
from jaxgp.arrays import as_real
from jaxgp.kernels import Scalar
from jaxgp.rivals.training import FIRST_RESPONSE, Training

INPUT_NODES, OUTPUT_NODES = 201, 251
_BLANK = -1e30

Memory = tuple[Float[Array, " inputs"], Float[Array, "2 inputs"]]
"""Each input node's log scale and, in its units, the two sums of W that a response needs: over
the outputs, and over the outputs times their values. The scales keep far stimuli from 0 / 0."""


class Associative(eqx.Module):
    """The parameters that ALM and EXAM share."""

    input_gamma: Scalar = eqx.field(default=500.0, converter=as_real)
    output_gamma: Scalar = eqx.field(default=3125.0, converter=as_real)
    learning_rate: Scalar = eqx.field(default=0.5, converter=as_real)


class ALM(Associative):
    """Gaussian input nodes, linked to Gaussian output nodes by the delta rule.

    With aᵢ = exp(−input_gamma (x − Xᵢ)²) and o = Wa, the response is Σ Yⱼoⱼ / Σ oⱼ. Feedback y
    sets fⱼ = exp(−output_gamma (y − Yⱼ)²), and W moves by α (f − o) aᵀ. Both grids span 0…1 and
    every training value. α is `learning_rate` over the largest possible |a|², so that rates up to
    1 are stable at any gamma. The first response is 0.5, and all are kept on the output grid.

    Args:
        input_gamma: How narrowly a stimulus excites the input nodes.
        output_gamma: How narrowly feedback excites the output nodes.
        learning_rate: The share of an error that one trial corrects.

    Examples:
        >>> round(jaxgp.ALM().predict([0.3], [0.8], [0.3]).item(), 2)
        0.8
    """

    @eqx.filter_jit
    def predict(
        self,
        x: ArrayLike,
        y: ArrayLike,
        queries: ArrayLike,
        *,
        seen: ArrayLike | None = None,
        mask: ArrayLike = True,
    ) -> Float[Array, " q"]:
        """The mean response to each query after the first `seen` trials (by default, all).

        Trials where `mask` is false are padding, and teach nothing.
        """
        training = Training.of(x, y, queries, seen, mask)
        network = Network(self, training)
        memories = network.memories()
        if seen is None:
            final = jax.tree.map(lambda stacked: stacked[0], memories)
            return network.respond_to_all(final, training.queries)
        return jax.vmap(network.respond)(memories, training.queries)


class Network:
    """The nodes for one episode, and the rules by which their weights learn and answer."""

    def __init__(self, model: Associative, training: Training) -> None:
        self._model, self._training = model, training
        self._inputs = _grid(training.x, INPUT_NODES)
        self._outputs = _grid(training.y, OUTPUT_NODES)
        largest = jnp.sum(jnp.exp(2 * self._log_activations(self._inputs[INPUT_NODES // 2])))
        self._rate = model.learning_rate / largest

    def memories(self) -> Memory:
        """The memory at each query, stacked. All that needs no error is done outside the loop."""
        x, y, real = (jnp.pad(each, (0, 1)) for each in self._training[:3])
        log_inputs = jnp.where(real[:, None], jax.vmap(self._log_activations)(x), 2 * _BLANK)
        bumps = jnp.exp(-self._model.output_gamma * (y[:, None] - self._outputs[None]) ** 2)
        moments = jnp.stack([jnp.ones_like(self._outputs), self._outputs], axis=1)
        targets = jnp.matmul(bumps, moments, precision="highest")

        def rescale(scale: Array, log_input: Array) -> tuple[Array, Array]:
            return jnp.maximum(scale, log_input), scale

        frozen = jax.lax.stop_gradient(log_inputs)
        before = jax.lax.scan(rescale, jnp.full(INPUT_NODES, _BLANK), frozen)[1]
        after = jnp.maximum(before, frozen)

        def learn(sums: Array, trial: tuple[Array, ...]) -> tuple[Array, Array]:
            target, read, keep, write = trial
            error = target - jnp.matmul(sums, read, precision="highest")
            return sums * keep[None] + jnp.outer(error, write), sums

        read, keep = jnp.exp(before + log_inputs), jnp.exp(before - after)
        trials = targets, read, keep, self._rate * jnp.exp(log_inputs - after)
        history = jax.lax.scan(learn, jnp.zeros((2, INPUT_NODES)), trials)[1]
        return before[self._training.seen], history[self._training.seen]

    def respond(self, memory: Memory, stimulus: Scalar) -> Scalar:
        shares = jax.nn.softmax(memory[0] + self._log_activations(stimulus))
        return self._mean(*jnp.sum(memory[1] * shares[None], axis=1))

    def respond_to_all(self, memory: Memory, stimuli: Float[Array, " q"]) -> Float[Array, " q"]:
        """`respond` to many stimuli from one memory, by a matrix product."""
        logs = memory[0][None] + jax.vmap(self._log_activations)(stimuli)
        # A response is a ratio of two sums, so any common factor may be taken out.
        activations = exp(logs - jax.lax.stop_gradient(jnp.max(logs, axis=1, keepdims=True)))
        return self._mean(*jnp.matmul(activations, memory[1].T, precision="highest").T)

    def respond_to_trained(
        self, memory: Memory, stimuli: Float[Array, " m"], is_trained: Bool[Array, " m"]
    ) -> Float[Array, " m"]:
        """`respond` by one matrix product. Sums can underflow at other stimuli, so are left out."""
        activations = jax.nn.softmax(jax.vmap(self._log_activations)(stimuli))
        weights = memory[1] * jnp.exp(memory[0] - jax.lax.stop_gradient(jnp.max(memory[0])))[None]
        sums = jnp.matmul(weights, activations.T, precision="highest")
        return self._mean(*jnp.where(is_trained[None], sums, 0))

    def _mean(self, total: Array, weighted: Array) -> Array:
        mean = jnp.where(total == 0, FIRST_RESPONSE, weighted / jnp.where(total == 0, 1, total))
        return jnp.clip(mean, self._outputs[0], self._outputs[-1])

    def _log_activations(self, stimulus: Scalar) -> Float[Array, " inputs"]:
        return -self._model.input_gamma * (stimulus - self._inputs) ** 2


def _grid(values: Float[Array, " n"], size: int) -> Float[Array, " nodes"]:
    return jnp.linspace(jnp.min(values, initial=0), jnp.max(values, initial=1), size)
