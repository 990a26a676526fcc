"""Works out, with PyTorch's own layers, the numbers that the models' tests must match.

    python scripts/reference_numbers.py > crates/nn/reference-numbers.json

Nothing is shared with the Rust code but the formula for weights and inputs. A model's entry is
its loss, then each parameter's gradient norm in the order of their names.
"""

import json
import math

import torch
from torch import Tensor
from torch.nn import functional


def tensor(name: str, *shape: int) -> Tensor:
    phase = sum(name.encode())
    values = [0.5 * math.sin(phase + 0.7 * i * i) for i in range(math.prod(shape))]
    return torch.tensor(values, dtype=torch.float64).reshape(shape)


class Weights:
    """Makes each parameter when it is first asked for."""

    def __init__(self) -> None:
        self.made: dict[str, Tensor] = {}

    def __call__(self, name: str, *shape: int) -> Tensor:
        return self.made.setdefault(name, tensor(name, *shape).requires_grad_())

    def linear(self, name: str, x: Tensor, outputs: int) -> Tensor:
        return x @ self(f"{name}.weight", x.shape[-1], outputs) + self(f"{name}.bias", outputs)

    def summary(self, loss: Tensor) -> list[float]:
        gradients = torch.autograd.grad(loss, [self.made[name] for name in sorted(self.made)])
        return [loss.item(), *(gradient.norm().item() for gradient in gradients)]


def optimised(algorithm: str) -> list[float]:
    weight = tensor("weight", 5).requires_grad_()
    kind = torch.optim.Adam if algorithm == "adam" else torch.optim.RMSprop
    optimiser = kind([weight], lr=0.05, weight_decay=0.01)
    for _ in range(6):
        optimiser.zero_grad()
        ((weight - 0.3) ** 2).sum().backward()
        torch.nn.utils.clip_grad_norm_([weight], 0.5)
        optimiser.step()
    return [float(value) for value in weight.detach()]


def gcn() -> list[float]:
    weights, width, hidden = Weights(), 4, 6
    nodes, relations = list(tensor("nodes", 4, width)), list(tensor("relations", 5, width))
    edges = [(0, 1), (1, 2), (1, 3), (2, 3), (3, 3)]

    def mlp(name: str, x: Tensor, outputs: int) -> Tensor:
        middle = weights.linear(f"{name}.0", x, hidden).relu()
        return weights.linear(f"{name}.1", middle, outputs).relu()

    def triple(edge: int) -> Tensor:
        return torch.cat([nodes[edges[edge][0]], relations[edge], nodes[edges[edge][1]]])

    for layer in range(2):
        inbox: list[list[Tensor]] = [[] for _ in nodes]
        for edge, (head, tail) in enumerate(edges):
            output = mlp(f"gcn.{layer}.edge", triple(edge), 2 * hidden + width)
            to_head, relations[edge], to_tail = output.split([hidden, width, hidden])
            inbox[head].append(to_head)
            inbox[tail].append(to_tail)
        nodes = [mlp(f"gcn.{layer}.node", torch.stack(got).mean(0), width) for got in inbox]
    features = torch.stack([triple(edge) for edge in range(len(edges))])
    return weights.summary((features * tensor("direction", 5, 3 * width)).sum())


def decoder() -> list[float]:
    weights = Weights()
    vocabulary, embedding, frame, feature, hidden, attention = 7, 3, 4, 6, 5, 2
    frames, features = tensor("global", 2, frame), tensor("features", 5, feature).split([2, 3])
    gates = 4 * hidden

    def lstm(
        x: Tensor, state: tuple[Tensor, Tensor], of_x: Tensor, of_state: Tensor, bias: Tensor
    ) -> tuple[Tensor, Tensor]:
        cell = torch.nn.LSTMCell(len(x), hidden, dtype=torch.float64)
        given = {"weight_ih": of_x.T, "weight_hh": of_state.T, "bias_ih": bias, "bias_hh": 0 * bias}
        new_state, new_cell = torch.func.functional_call(cell, given, (x, state))
        return new_state, new_cell

    recurrent = weights("decoder.recurrent_gates", 2 * hidden, gates)
    of_frame = weights("decoder.global_gates.weight", frame, gates)
    of_word = weights("decoder.word_gates", embedding, gates)
    first = torch.cat([of_frame, of_word, recurrent[:hidden]]), recurrent[hidden:]
    second = weights("decoder.language_gates.weight", feature + 2 * hidden, gates)
    losses = []
    for clip, words in [(0, [2, 3]), (1, [4, 5, 6, 2]), (0, [6])]:
        zeros = torch.zeros(hidden, dtype=torch.float64)
        lower = upper = (zeros, zeros)
        for word, target in zip([0, *words], [*words, 0], strict=True):
            embedded = weights("decoder.embedding", vocabulary, embedding)[word]
            x = torch.cat([frames[clip], embedded, upper[0]])
            lower = lstm(x, lower, *first, weights("decoder.global_gates.bias", gates))
            keys = weights.linear("decoder.key", features[clip], attention)
            matches = (keys + lower[0] @ weights("decoder.query", hidden, attention)).tanh()
            shares = (matches @ weights("decoder.relevance", attention, 1)).softmax(0)
            x = torch.cat([(shares * features[clip]).sum(0), lower[0]])
            bias = weights("decoder.language_gates.bias", gates)
            upper = lstm(x, upper, second[:-hidden], second[-hidden:], bias)
            losses.append(
                -weights.linear("decoder.output", upper[0], vocabulary).log_softmax(0)[target]
            )
    return weights.summary(torch.stack(losses).mean())


def rotate() -> dict[str, list[float]]:
    weights, width, margin, adversarial = Weights(), 3, 2.0, 1.5
    entities, phases = weights("links.entities", 5, 2 * width), weights("links.phases", 2, width)
    # W, stored as the three blocks that meet the noun, the verb and the tail.
    gate_weight = torch.cat(weights("links.gate.weight", 2 * width, 3 * width).chunk(3, 1))
    gate_bias = weights("links.gate.bias", 3 * width).reshape(3, width).sum(0)

    def score(head: tuple[int, ...], relation: int, tail: int) -> Tensor:
        vectors = [torch.complex(*entities[entity].chunk(2)) for entity in (*head, tail)]
        mixed = vectors[0]
        if len(head) == 2:
            gate = (entities[[*head, tail]].flatten() @ gate_weight + gate_bias).sigmoid()
            mixed = gate * vectors[0] + (1 - gate) * vectors[1]
        rotation = torch.exp(1j * phases[relation] * math.pi / ((margin + 2) / width))
        return margin - (mixed * rotation - vectors[-1]).abs().sum()

    triplets = [
        ((0, 3), 0, 1), ((0, 3), 0, 2), ((0, 3), 0, 4),
        ((1,), 1, 2), ((4,), 1, 2), ((0,), 1, 2),
    ]  # fmt: skip
    scores = torch.stack([score(*triplet) for triplet in triplets]).reshape(2, 3)
    shares = (adversarial * scores[:, 1:]).softmax(1).detach()
    losses = functional.logsigmoid(scores[:, 0]) + (
        shares * functional.logsigmoid(-scores[:, 1:])
    ).sum(1)
    return {"rotate": weights.summary(-losses.mean()), "rotate scores": scores.flatten().tolist()}


def main() -> None:
    numbers = {name: optimised(name) for name in ("adam", "rmsprop")}
    numbers |= {"gcn": gcn(), "decoder": decoder(), **rotate()}
    rows = (
        f'  "{name}": {json.dumps([float(f"{v:.8g}") for v in row])}'
        for name, row in numbers.items()
    )
    print("{\n" + ",\n".join(rows) + "\n}")


if __name__ == "__main__":
    main()
