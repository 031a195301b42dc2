"""The jobs of peers.py in JAX. A training loop is compiled whole, so Python takes no part in a step."""

import functools
import itertools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

RATE = 1e-9  # tiny, so that every step does the same work

Weights = list[Array]
Way = tuple[Callable[[], object], int]  # a function, and the steps that a call takes

seeds = itertools.count()


def configure(dtype: str) -> str:
    jax.config.update("jax_enable_x64", dtype == "float64")
    return f"JAX {jax.__version__}"


def ways(job: str) -> list[tuple[str, Callable[[], object], int]]:
    """Returns each way to do a job: the peer, a function, and the steps that a call takes."""
    return [("JAX", run, steps) for run, steps in globals()[job]()]


def normal(*shape: int) -> Array:
    return jax.random.normal(jax.random.key(next(seeds)), shape)


def weight(*shape: int) -> Array:
    return 0.05 * normal(*shape)


def classes(count: int, *shape: int) -> Array:
    return jax.random.randint(jax.random.key(next(seeds)), shape, 0, count)


def cross_entropy(logits: Array, labels: Array) -> Array:
    return -(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, logits.shape[-1])).sum(-1).mean()


def once(f: Callable[..., object], *args: object) -> Way:
    compiled = jax.jit(f)
    return lambda: jax.block_until_ready(compiled(*args)), 1


def sgd_step(loss: Callable[..., Array], weights: Weights, batch: list[Array]) -> Weights:
    return [w - RATE * g for w, g in zip(weights, jax.grad(loss)(weights, *batch), strict=True)]


def sgd_loop(loss: Callable[..., Array], weights: Weights, batch: list[Array], steps: int) -> list[Way]:
    def loop(weights: Weights, batch: list[Array]) -> Weights:
        return lax.fori_loop(0, steps, lambda _, w: sgd_step(loss, w, batch), weights)

    return [(once(loop, weights, batch)[0], steps)]


def phase() -> list[Way]:
    def loss(w: Weights, a: Array, y: Array) -> Array:
        return jnp.mean(((a @ w[0]) ** 2 - y) ** 2)

    return sgd_loop(loss, [weight(150)], [normal(32, 150), normal(32)], 20_000)


def student() -> list[Way]:
    def loss(w: Weights, x: Array, y: Array) -> Array:
        return 0.5 * jnp.mean((jax.nn.relu(x @ w[0]).sum(1) - y) ** 2)

    return sgd_loop(loss, [weight(19, 19)], [normal(30, 19), normal(30)], 20_000)


def mlp_problem() -> tuple[Weights, list[Array]]:
    return [weight(784, 128), weight(128), weight(128, 10), weight(10)], [normal(128, 784), classes(10, 128)]


def mlp_loss(w: Weights, x: Array, labels: Array) -> Array:
    return cross_entropy(jax.nn.relu(x @ w[0] + w[1]) @ w[2] + w[3], labels)


def mlp() -> list[Way]:
    return sgd_loop(mlp_loss, *mlp_problem(), 100)


def cnn() -> list[Way]:
    def by_window(h: Array) -> Array:
        return lax.reduce_window(h, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")

    def by_reshape(h: Array) -> Array:
        batch, height, width, channels = h.shape
        return h.reshape(batch, height // 2, 2, width // 2, 2, channels).max((2, 4))

    def loss(pool: Callable[[Array], Array], w: Weights, h: Array, labels: Array) -> Array:
        for f in w[:2]:
            h = pool(jax.nn.relu(lax.conv_general_dilated(h, f, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))))
        return cross_entropy(h.reshape(len(h), -1) @ w[2] + w[3], labels)

    weights = [weight(3, 3, 1, 16), weight(3, 3, 16, 32), weight(1568, 10), weight(10)]
    batch = [normal(64, 28, 28, 1), classes(10, 64)]
    # XLA's convolutions are far slower inside a loop, so each call takes one step.
    return [once(functools.partial(sgd_step, functools.partial(loss, pool)), weights, batch) for pool in (by_window, by_reshape)]


def product() -> list[Way]:
    return [once(jnp.matmul, normal(512, 512), normal(512, 512))]


def odd_product() -> list[Way]:
    return [once(jnp.matmul, normal(333, 777), normal(777, 1001))]


def bfloat16_product() -> list[Way]:
    a, b = normal(333, 777).astype("bfloat16"), normal(777, 1001).astype("bfloat16")
    return [once(jnp.matmul, a, b), once(lambda a, b: jnp.matmul(a, b, preferred_element_type="float32"), a, b)]


def sample_gradients() -> list[Way]:
    weights, batch = mlp_problem()
    return [once(jax.vmap(jax.grad(mlp_loss), in_axes=(None, 0, 0)), weights, *batch)]


def transformer_weights(layers: int, width: int, length: int, tokens: int) -> Weights:
    """Returns the weights in the order in which logits uses them."""
    norm = [(width,), (width,)]
    block = [*norm, (width, 3 * width), (3 * width,), (width, width), (width,)]
    block += [*norm, (width, 4 * width), (4 * width,), (4 * width, width), (width,)]
    return [weight(*shape) for shape in [(tokens, width), (length, width), *block * layers, *norm, (width, tokens), (tokens,)]]


def logits(weights: Weights, ids: Array, layers: int, heads: int) -> Array:
    rest, (batch, length) = iter(weights), ids.shape

    def linear(x: Array) -> Array:
        w = next(rest)
        return jnp.matmul(x.astype(w.dtype), w, preferred_element_type=jnp.float32) + next(rest)

    def norm(x: Array) -> Array:
        centred = x - x.mean(-1, keepdims=True)
        return centred * lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5) * next(rest) + next(rest)

    future = jnp.triu(jnp.full((length, length), -1e9), 1)
    x = (next(rest)[ids] + next(rest)).reshape(batch * length, -1).astype(jnp.float32)
    for _ in range(layers):
        q, k, v = linear(norm(x)).reshape(batch, length, 3, heads, -1).transpose(2, 0, 3, 1, 4)
        y = jax.nn.softmax(q @ k.mT / math.sqrt(q.shape[-1]) + future) @ v
        x = x + linear(y.transpose(0, 2, 1, 3).reshape(x.shape))
        x = x + linear(jax.nn.gelu(linear(norm(x))))
    return linear(norm(x))


def adamw_loop(layers: int, width: int, heads: int, batch: int, length: int, tokens: int) -> list[Way]:
    steps = 3

    def loop(weights: Weights, ids: Array, labels: Array) -> object:
        def step(t: int, state: tuple[Weights, Weights, Weights]) -> tuple[Weights, Weights, Weights]:
            weights, first, second = state
            gradients = jax.grad(lambda w: cross_entropy(logits(w, ids, layers, heads), labels))(weights)
            first = [0.9 * m + 0.1 * g for m, g in zip(first, gradients, strict=True)]
            second = [0.999 * v + 0.001 * g * g for v, g in zip(second, gradients, strict=True)]
            moves = [m / (1 - 0.9**t) / (jnp.sqrt(v / (1 - 0.999**t)) + 1e-8) for m, v in zip(first, second, strict=True)]
            return [w - RATE * (move + 0.01 * w) for w, move in zip(weights, moves, strict=True)], first, second

        zeros = [jnp.zeros_like(w) for w in weights]
        return lax.fori_loop(1, steps + 1, step, (weights, zeros, zeros))

    weights = transformer_weights(layers, width, length, tokens)
    return [(once(loop, weights, classes(tokens, batch, length), classes(tokens, batch * length))[0], steps)]


def transformer_step() -> list[Way]:
    return adamw_loop(4, 128, 4, 16, 64, 96)


def odd_transformer_step() -> list[Way]:
    return adamw_loop(4, 135, 5, 17, 59, 97)


def forward(dtype: str = "float32") -> list[Way]:
    weights = [w.astype(dtype) for w in transformer_weights(6, 768, 32, 96)]
    return [once(functools.partial(logits, layers=6, heads=12), weights, classes(96, 16, 32))]


def frozen_forward() -> list[Way]:
    return forward()  # XLA has no packed form for weights


def bfloat16_forward() -> list[Way]:
    return forward("bfloat16")
