"""SigLIP's vision tower, from transformers."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoModel

from peers import Peer, Setting, require

MODEL = "google/siglip-base-patch16-224"


def tower(setting: Setting, number: torch.dtype, least_cosine: float) -> Peer:
    model = AutoModel.from_pretrained(MODEL, dtype=number).vision_model.to(setting.device).eval()
    pictures = setting.tensors()["pictures"]

    def pooled(pixels: Tensor) -> Tensor:
        return model(pixels).pooler_output

    def embed(form: Callable[[Tensor], Tensor]) -> Tensor:
        with torch.inference_mode():
            return form((pictures.permute(0, 3, 1, 2) / 127.5 - 1).to(number)).float().cpu()

    forms = {name: partial(embed, form) for name, form in setting.forms(pooled).items()}
    ours = torch.tensor(setting.our_numbers).reshape(len(pictures), -1)
    for work in forms.values():
        cosine = functional.cosine_similarity(work(), ours).min()
        require(cosine >= least_cosine, f"a frame's cosine is {cosine}")
    return Peer(dict(forms), len(pictures))


def in_f32(setting: Setting) -> Peer:
    return tower(setting, torch.float32, 0.99999)


def in_bf16(setting: Setting) -> Peer:
    return tower(setting, torch.bfloat16, 0.999)
