"""RotatE in real arithmetic, which PyTorch does faster than complex."""

import math
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from peers import Peer, Setting, Tensors, training

MARGIN = 9.0


def loss(weights: Tensors, _: bool) -> Tensor:
    entities, phases = weights["links.entities"], weights["links.phases"]
    bound = (MARGIN + 2) / phases.shape[1]
    angles = functional.embedding(weights["relations"], phases) * (math.pi / bound)
    real, imaginary = functional.embedding(weights["heads"], entities).chunk(2, -1)
    tail_real, tail_imaginary = functional.embedding(weights["tails"], entities).chunk(2, -1)
    across = real * angles.cos() - imaginary * angles.sin() - tail_real
    up = real * angles.sin() + imaginary * angles.cos() - tail_imaginary
    scores = MARGIN - (across * across + up * up + 1e-12).sqrt().sum(-1)
    shares = scores[:, 1:].detach().softmax(1)
    corrupted = (shares * functional.logsigmoid(-scores[:, 1:])).sum(1)
    return -(functional.logsigmoid(scores[:, 0]) + corrupted).mean()


def step(setting: Setting) -> Peer:
    return training(setting, loss, partial(torch.optim.Adam, lr=1e-4, fused=True))
