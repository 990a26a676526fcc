"""The top-down decoder. All that does not depend on the last word is hoisted out of the loop."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from peers import Peer, Setting, Tensors, require, training

BOUNDARY, UNKNOWN = 0, 1
BEAM, CAPTION_WORDS = 5, 10


def linear(weights: Tensors, name: str, rows: Tensor) -> Tensor:
    return functional.linear(
        rows, weights[f"decoder.{name}.weight"].T, weights[f"decoder.{name}.bias"]
    )


def lstm(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    opened, kept, new, shown = gates.chunk(4, -1)
    cell = torch.addcmul(kept.sigmoid() * cell, opened.sigmoid(), new.tanh())
    return shown.sigmoid() * cell.tanh(), cell


def remember(weights: Tensors, clips: slice) -> tuple[Tensor, Tensor, Tensor]:
    features = weights["features"].unflatten(0, (len(weights["global"]), -1))[clips]
    gates = linear(weights, "global_gates", weights["global"][clips])
    return gates[:, None], linear(weights, "key", features)[:, None], features


def advance(
    weights: Tensors, gates: Tensor, state: list[Tensor], keys: Tensor, features: Tensor
) -> list[Tensor]:
    """The gates and each part of the state are (clips, sentences, width)."""
    last_lower, lower_cell, last_upper, upper_cell = state
    recurrent = torch.cat([last_upper, last_lower], -1) @ weights["decoder.recurrent_gates"]
    lower, lower_cell = lstm(gates + recurrent, lower_cell)
    matches = (keys + (lower @ weights["decoder.query"])[:, :, None]).tanh()
    weighted = (matches @ weights["decoder.relevance"][:, 0]).softmax(-1) @ features
    read = torch.cat([weighted, lower, last_upper], -1)
    return [lower, lower_cell, *lstm(linear(weights, "language_gates", read), upper_cell)]


def start(gates: Tensor) -> list[Tensor]:
    return [gates.new_zeros(len(gates), 1, gates.shape[-1] // 4) for _ in range(4)]


def loss(weights: Tensors, _: bool) -> Tensor:
    words = weights["words"].T
    gates, keys, features = remember(weights, slice(None))
    embedded = functional.embedding(
        functional.pad(words, (0, 0, 1, 0)), weights["decoder.embedding"]
    )
    state, outputs = start(gates), []
    for of_word in ((embedded @ weights["decoder.word_gates"])[:, :, None] + gates).unbind():
        state = advance(weights, of_word, state, keys, features)
        outputs.append(state[2][:, 0])
    targets = functional.pad(words, (0, 0, 0, 1)).flatten()
    return functional.cross_entropy(linear(weights, "output", torch.cat(outputs)), targets)


def step(setting: Setting) -> Peer:
    return training(setting, loss, partial(torch.optim.RMSprop, lr=1e-4, foreach=True))


def predict(
    weights: Tensors, words: Tensor, state: list[Tensor], memory: tuple[Tensor, Tensor, Tensor]
) -> tuple[list[Tensor], Tensor]:
    gates = weights["decoder.embedding"][words] @ weights["decoder.word_gates"] + memory[0]
    state = advance(weights, gates, state, *memory[1:])
    return state, linear(weights, "output", state[2]).log_softmax(-1)


Predictor = Callable[..., tuple[list[Tensor], Tensor]]


def search(weights: Tensors, clips: slice, form: Predictor) -> tuple[Tensor, Tensor]:
    """The log-probability and the words of each clip's best caption."""
    memory = remember(weights, clips)
    state, totals = start(memory[0]), memory[0].new_zeros(len(memory[0]), 1)
    said, rows = totals.long()[:, :, None], torch.arange(len(totals), device=totals.device)[:, None]
    for _ in range(CAPTION_WORDS):
        state, scores = form(weights, said[:, :, -1].contiguous(), state, memory)
        scores[:, :, [BOUNDARY, UNKNOWN]] = -torch.inf
        totals, chosen = scores.add_(totals[:, :, None]).flatten(1).topk(BEAM)
        parents, words = chosen // scores.shape[-1], chosen % scores.shape[-1]
        state = [part[rows, parents] for part in state]
        said = torch.cat([said[rows, parents], words[:, :, None]], -1)
    ends = form(weights, said[:, :, -1].contiguous(), state, memory)[1][:, :, BOUNDARY]
    best, place = (totals + ends).max(1)
    return best, said[rows[:, 0], place]


def beam(setting: Setting) -> Peer:
    weights = setting.tensors()
    count = len(weights["global"])

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def caption(form: Predictor, batch: int) -> Tensor:
        parts = (slice(first, first + batch) for first in range(0, count, batch))
        return torch.cat([search(weights, part, form)[0] for part in parts])

    # 239 divides the clips, so that nothing is compiled again for a last batch.
    forms = {
        f"{name}, {batch} clips at once": partial(caption, form, batch)
        for name, form in setting.forms(predict).items()
        for batch in (239, count)
    }
    for work in forms.values():
        # Where two words tie to within rounding, the beams may part.
        same = (work().cpu() - torch.tensor(setting.our_numbers)).abs().lt(1e-3).float().mean()
        require(same > 0.99, f"only {same:.0%} of the best captions are alike")
    return Peer(dict(forms))
