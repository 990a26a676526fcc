"""An encoder and a decoder in T5's form, with PyTorch's fused attention and optimiser."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from peers import Peer, Setting, Tensors, training

HEADS, LAYERS, DROPOUT, SMOOTHING = 4, 2, 0.1, 0.1


def norm(weights: Tensors, name: str, rows: Tensor) -> Tensor:
    return functional.rms_norm(rows, rows.shape[-1:], weights[f"{name}.gain"], 1e-6)


def attend(
    weights: Tensors, name: str, rows: Tensor, memory: Tensor | None, is_causal: bool = False
) -> Tensor:
    rows = norm(weights, name, rows)
    read = rows if memory is None else memory
    parts = [
        (source @ weights[f"{name}.{part}.weight"]).unflatten(-1, (HEADS, -1)).transpose(1, 2)
        for part, source in [("query", rows), ("key", read), ("value", read)]
    ]
    found = functional.scaled_dot_product_attention(*parts, is_causal=is_causal)
    return found.transpose(1, 2).flatten(2) @ weights[f"{name}.output.weight"]


def stack(weights: Tensors, name: str, words: Tensor, memory: Tensor | None, rate: float) -> Tensor:
    table, drop = weights[f"{name}.embedding"], partial(functional.dropout, p=rate)
    places, width = partial(torch.arange, device=table.device), table.shape[1]
    angles = places(words.shape[1])[:, None] / 1e4 ** (places(0, width, 2) / width)
    positions = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
    rows = drop(functional.embedding(words, table) * width**0.5 + positions)
    for layer in (f"{name}.{number}" for number in range(LAYERS)):
        rows = rows + drop(attend(weights, f"{layer}.own", rows, None, memory is not None))
        if memory is not None:
            rows = rows + drop(attend(weights, f"{layer}.memory", rows, memory))
        hidden = norm(weights, f"{layer}.feed", rows) @ weights[f"{layer}.feed.widen.weight"]
        rows = rows + drop(hidden.relu() @ weights[f"{layer}.feed.narrow.weight"])
    return norm(weights, name, rows)


def loss(weights: Tensors, is_timed: bool) -> Tensor:
    rate, targets = DROPOUT if is_timed else 0.0, weights["targets"]
    memory = stack(weights, "encoder", weights["sources"], None, rate)
    states = stack(weights, "decoder", functional.pad(targets, (1, 0)), memory, rate)
    logits = functional.linear(states.flatten(0, 1), weights["decoder.embedding"])
    wanted = functional.pad(targets, (0, 1)).flatten()
    return functional.cross_entropy(logits, wanted, label_smoothing=SMOOTHING)


def step(setting: Setting) -> Peer:
    return training(setting, loss, partial(torch.optim.Adam, lr=1e-3, fused=True), clip=1.0)
