"""The jobs of peers.py in PyTorch, eager and compiled. train/bench has basin's."""

import functools
import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch._inductor.cpu_vec_isa import pick_vec_isa

RATE = 1e-9  # tiny, so that every step does the same work

Run = Callable[[], object]
Ways = tuple[list[Run], list[Run]]  # eager, and compiled


def configure(dtype: str) -> str:
    if not pick_vec_isa():
        raise SystemExit("torch.compile cannot build vector code here, and would be unfairly slow")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.set_default_dtype(getattr(torch, dtype))
    torch.manual_seed(1)
    return f"PyTorch {torch.__version__} ({torch.backends.cpu.get_cpu_capability()})"


def ways(job: str) -> list[tuple[str, Run, int]]:
    """Returns each way to do a job: the peer, a function, and the steps that a call takes."""
    torch.compiler.reset()
    eager, compiled = globals()[job]()
    return [("PyTorch", run, 1) for run in eager] + [("torch.compile", run, 1) for run in compiled]


def weight(*shape: int) -> Tensor:
    return 0.05 * torch.randn(*shape)


def sgd_steps(loss: Callable[..., Tensor], weights: list[Tensor]) -> Ways:
    """Writes an SGD step with torch.optim, by hand, and as one compiled function."""
    plain = [w.clone() for w in weights]
    weights = [w.requires_grad_() for w in weights]
    optimiser = torch.optim.SGD(weights, lr=RATE)

    def stock() -> None:
        optimiser.zero_grad()
        loss(*weights).backward()
        optimiser.step()

    def by_hand() -> None:
        gradients = torch.autograd.grad(loss(*weights), weights)
        with torch.no_grad():
            torch._foreach_add_(weights, list(gradients), alpha=-RATE)

    def whole() -> None:
        for w, g in zip(plain, torch.func.grad(lambda ws: loss(*ws))(plain), strict=True):
            w.sub_(g, alpha=RATE)

    return [stock, by_hand], [torch.compile(whole, fullgraph=True, dynamic=False)]


def phase() -> Ways:
    a, y = torch.randn(32, 150), torch.rand(32)
    return sgd_steps(lambda x: F.mse_loss((a @ x).square(), y), [weight(150)])


def student() -> Ways:
    x, y = torch.randn(30, 19), torch.rand(30)
    return sgd_steps(lambda w: 0.5 * F.mse_loss((x @ w).relu_().sum(1), y), [weight(19, 19)])


def mlp_problem() -> tuple[list[Tensor], Tensor, Tensor]:
    """Returns the weights, images and labels of the 784-128-10 network."""
    return [weight(128, 784), weight(128), weight(10, 128), weight(10)], torch.randn(128, 784), torch.randint(10, (128,))


def mlp_loss(weights: list[Tensor], x: Tensor, labels: Tensor) -> Tensor:
    w1, b1, w2, b2 = weights
    return F.cross_entropy(F.linear(F.linear(x, w1, b1).relu_(), w2, b2), labels)


def mlp() -> Ways:
    weights, x, labels = mlp_problem()
    return sgd_steps(lambda *w: mlp_loss(list(w), x, labels), weights)


def cnn() -> Ways:
    def steps(layout: torch.memory_format) -> Ways:
        x, labels = torch.randn(64, 1, 28, 28).clone(memory_format=layout), torch.randint(10, (64,))

        def loss(f1: Tensor, f2: Tensor, w: Tensor, b: Tensor) -> Tensor:
            h = F.max_pool2d(F.conv2d(x, f1, padding=1).relu_(), 2)
            h = F.max_pool2d(F.conv2d(h, f2, padding=1).relu_(), 2)
            return F.cross_entropy(F.linear(h.flatten(1), w, b), labels)

        filters = [weight(16, 1, 3, 3), weight(32, 16, 3, 3)]
        return sgd_steps(loss, [f.clone(memory_format=layout) for f in filters] + [weight(10, 1568), weight(10)])

    first, last = steps(torch.contiguous_format), steps(torch.channels_last)
    return first[0] + last[0], first[1] + last[1]


def product(m: int = 512, n: int = 512, k: int = 512) -> Ways:
    a, b, c = torch.randn(m, k), torch.randn(k, n), torch.empty(m, n)
    return [functools.partial(torch.mm, a, b, out=c)], [torch.compile(lambda: a @ b)]


def odd_product() -> Ways:
    return product(333, 1001, 777)


def bfloat16_product() -> Ways:
    a, layer = torch.randn(333, 777).bfloat16(), nn.Linear(777, 1001, bias=False).bfloat16().eval()
    compiled = torch.compile(layer, dynamic=False)

    def run(f: Callable[[Tensor], Tensor]) -> None:
        with torch.no_grad(), torch._inductor.config.patch(freezing=True):  # which packs the weights
            f(a)

    return [functools.partial(run, layer)], [functools.partial(run, compiled)]


def sample_gradients() -> Ways:
    each, problem = torch.func.vmap(torch.func.grad(mlp_loss), in_dims=(None, 0, 0)), mlp_problem()
    return [lambda: each(*problem)], [torch.compile(lambda: each(*problem), dynamic=False)]


class Block(nn.Module):
    def __init__(self, width: int, heads: int, length: int) -> None:
        super().__init__()
        self.heads, self.fused = heads, True
        self.future = torch.full((length, length), -1e9).triu(1)
        self.norm1, self.qkv, self.out = nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.norm2, self.up, self.down = nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm1(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if self.fused:
            y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        else:
            y = (q @ k.mT / math.sqrt(q.shape[-1]) + self.future).softmax(-1) @ v
        x = x + self.out(y.transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.norm2(x)), approximate="tanh"))


class Transformer(nn.Module):
    def __init__(self, layers: int, width: int, heads: int, batch: int, length: int, tokens: int) -> None:
        super().__init__()
        self.ids, self.labels = torch.randint(tokens, (2, batch, length))
        self.embedding, self.positions = nn.Embedding(tokens, width), nn.Parameter(weight(length, width))
        self.blocks = nn.Sequential(*(Block(width, heads, length) for _ in range(layers)))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, tokens)

    def forward(self, ids: Tensor) -> Tensor:
        return self.head(self.norm(self.blocks(self.embedding(ids) + self.positions)))

    def attend(self, fused: bool) -> None:
        """Chooses between PyTorch's attention kernel and plain ops."""
        for block in self.modules():
            if isinstance(block, Block):
                block.fused = fused


def adamw_steps(model: Transformer) -> Ways:
    optimiser = torch.optim.AdamW(model.parameters(), lr=RATE, fused=True)

    def loss() -> Tensor:
        return F.cross_entropy(model(model.ids).flatten(0, 1), model.labels.flatten())

    def step(loss: Callable[[], Tensor], fused: bool) -> None:
        model.attend(fused)
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()

    def both(loss: Callable[[], Tensor]) -> list[Run]:
        return [functools.partial(step, loss, fused) for fused in (True, False)]

    return both(loss), both(torch.compile(loss, dynamic=False))


def transformer_step() -> Ways:
    return adamw_steps(Transformer(4, 128, 4, 16, 64, 96))


def odd_transformer_step() -> Ways:
    return adamw_steps(Transformer(4, 135, 5, 17, 59, 97))


def evaluations(frozen: bool, dtype: torch.dtype) -> Ways:
    model = Transformer(6, 768, 12, 16, 32, 96).to(dtype).eval()
    compiled = torch.compile(model, dynamic=False)

    def run(f: Callable[[Tensor], Tensor]) -> None:
        with torch.no_grad(), torch._inductor.config.patch(freezing=frozen):
            f(model.ids)

    return [functools.partial(run, model)], [functools.partial(run, compiled)]


def forward() -> Ways:
    return evaluations(False, torch.float32)


def frozen_forward() -> Ways:
    return evaluations(True, torch.float32)


def bfloat16_forward() -> Ways:
    return evaluations(True, torch.bfloat16)
