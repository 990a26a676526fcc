"""What capsprout is timed against. A peer checks our numbers before it offers its work."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor

Tensors = dict[str, Tensor]


class Setting(NamedTuple):
    folder: Path
    device: str
    our_numbers: list[float]
    compiles: bool

    def tensors(self) -> Tensors:
        tensors: Tensors = load_file(self.folder / "tensors.safetensors", device=self.device)
        return tensors

    def forms(self, function: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
        compiled = {"torch.compile": torch.compile(function)} if self.compiles else {}
        return {"eager": function} | compiled

    def check(self, numbers: list[float], tolerance: float = 1e-4) -> None:
        pairs = zip(self.our_numbers, numbers, strict=True)
        require(
            all(abs(ours - theirs) <= tolerance * abs(theirs) for ours, theirs in pairs),
            f"{self.our_numbers[:5]} is not {numbers[:5]}",
        )


class Peer(NamedTuple):
    forms: dict[str, Callable[[], object]]
    # Of a turn, if the row is in pictures or sentences a second.
    items: int = 0


def require(is_same: bool, difference: str) -> None:
    if not is_same:
        sys.exit(f"error: the two sides differ: {difference}")


def training(
    setting: Setting,
    loss: Callable[[Tensors, bool], Tensor],
    optimiser: Callable[[list[Tensor]], Any],
    clip: float = 0.0,
) -> Peer:
    """The tensors with a dot in their names are trained. `loss` is told whether it is timed."""

    def stepper(form: Callable[[Tensors, bool], Tensor]) -> Callable[..., float]:
        tensors = setting.tensors()
        weights = [tensor.requires_grad_() for name, tensor in tensors.items() if "." in name]
        own = optimiser(weights)

        def step(is_timed: bool = True) -> float:
            own.zero_grad()
            value = form(tensors, is_timed)
            value.backward()
            if clip:
                torch.nn.utils.clip_grad_norm_(weights, clip, foreach=True)
            own.step()
            return float(value.detach())

        return step

    steps = {name: stepper(form) for name, form in setting.forms(loss).items()}
    setting.check([steps["eager"](False) for _ in setting.our_numbers])
    for step in steps.values():
        step()
    return Peer(dict(steps))
