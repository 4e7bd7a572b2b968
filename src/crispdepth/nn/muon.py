"""An optimiser that gets far in few steps."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value near 1, by Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    result = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = result @ result.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        result = torch.addmm(result, polynomial, result, beta=3.4445)
    return result.T if tall else result


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum for weight matrices and kernels, and Adam for everything else.

    torch's own Muon takes no kernels, and works in bfloat16, which many CPUs only emulate.
    """

    def __init__(self, module: nn.Module, lr: float, weight_decay: float) -> None:
        super().__init__(module.parameters(), {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._update(weight, weight.grad, group["lr"], group["weight_decay"])
        return loss

    def _update(self, weight: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
        state = self.state[weight]
        if not state:
            state.update(momentum=torch.zeros_like(weight), count=0)
        momentum = state["momentum"].lerp_(gradient, 0.1)
        state["count"] += 1
        shape = len(weight), weight[0].numel()
        if min(shape) >= 16:
            update = orthogonalise(gradient.lerp(momentum, 0.9).reshape(shape))
            weight.mul_(1 - rate * decay)
            weight.sub_(update.reshape(weight.shape), alpha=rate * 0.2 * max(shape) ** 0.5)
        else:
            power = state.setdefault("power", torch.zeros_like(weight)).lerp_(gradient**2, 0.02)
            size = (power / (1 - 0.98 ** state["count"])).sqrt() + 1e-8
            weight.addcdiv_(momentum, size, value=-0.5 * rate / (1 - 0.9 ** state["count"]))
