"""An optimiser that gets far in few steps."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from crispdepth.nn.device import has_bfloat16


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push every singular value of N matrices near 1, by Newton-Schulz iteration."""
    tall = matrices.shape[1] > matrices.shape[2]
    result = matrices.mT.contiguous() if tall else matrices
    result = result / (torch.linalg.matrix_norm(result, keepdim=True) + 1e-12)
    result = result.bfloat16() if has_bfloat16(result.device) else result
    for _ in range(5):
        gram = result @ result.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        result = torch.baddbmm(result, polynomial, result, beta=3.4445)
    return (result.mT if tall else result).to(matrices.dtype)


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum for weight matrices and kernels, and Adam for everything else and
    for a group marked `adam`.

    torch's own Muon takes no kernels, and always works in bfloat16, which many CPUs only emulate.
    """

    def __init__(self, params: ParamsT, lr: float, weight_decay: float) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every weight that has a gradient."""
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    state = self.state[weight]
                    if not state:
                        state.update(momentum=torch.zeros_like(weight), count=0)
                    state["momentum"].lerp_(weight.grad, 0.1)
                    state["count"] += 1
                    by_shape[len(weight), weight[0].numel()].append(weight)
            for shape, weights in by_shape.items():
                if min(shape) >= 16 and not group.get("adam"):
                    self._orthogonal_step(weights, shape, group["lr"], group["weight_decay"])
                else:
                    self._adam_step(weights, group["lr"] / 2)
        return loss

    def _orthogonal_step(
        self, weights: list[Any], shape: tuple[int, int], rate: float, decay: float
    ) -> None:
        """Weights of one shape go together: they are too small to share between cores singly."""
        ahead = [
            weight.grad.lerp(self.state[weight]["momentum"], 0.9).reshape(shape)
            for weight in weights
        ]
        for weight, update in zip(weights, orthogonalise(torch.stack(ahead)), strict=True):
            weight.mul_(1 - rate * decay)
            weight.sub_(update.reshape(weight.shape), alpha=rate * 0.2 * max(shape) ** 0.5)

    def _adam_step(self, weights: list[Any], rate: float) -> None:
        for weight in weights:
            state = self.state[weight]
            if "power" not in state:
                state["power"] = torch.zeros_like(weight)
            power = state["power"].lerp_(weight.grad.square(), 0.02)
            size = (power / (1 - 0.98 ** state["count"])).sqrt_().add_(1e-8)
            weight.addcdiv_(state["momentum"], size, value=-rate / (1 - 0.9 ** state["count"]))
