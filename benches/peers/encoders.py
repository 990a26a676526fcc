"""The pretrained encoders, from transformers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional

from peers import Peer, Setting, require, smolvlm

SIGLIP = "google/siglip-base-patch16-224"
SIGLIP_2 = "google/siglip2-base-patch16-224"
XCLIP = "microsoft/xclip-base-patch32"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
QUESTION = "Describe the picture in one short sentence."
IMAGENET = [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]
# Sentences of like length that the multilingual encoder takes at once.
BATCH = 64


def loaded(name: str, setting: Setting, number: torch.dtype = torch.float32) -> Any:  # noqa: ANN401
    return transformers.AutoModel.from_pretrained(name, dtype=number).to(setting.device).eval()


def checked(
    setting: Setting, embed: Callable[[Tensor], Tensor], inputs: Tensor, least_cosine: float
) -> Peer:
    """`embed` gives a vector for each of the inputs."""

    def run(form: Callable[[Tensor], Tensor]) -> Tensor:
        with torch.inference_mode():
            return form(inputs).float().cpu()

    forms = {name: partial(run, form) for name, form in setting.forms(embed).items()}
    ours = torch.tensor(setting.our_numbers).reshape(len(inputs), -1)
    for work in forms.values():
        cosine = functional.cosine_similarity(work(), ours).min()
        require(cosine >= least_cosine, f"a cosine is {cosine}")
    return Peer(dict(forms), len(inputs))


def siglip(
    setting: Setting,
    name: str = SIGLIP,
    number: torch.dtype = torch.float32,
    least_cosine: float = 0.99999,
) -> Peer:
    model = loaded(name, setting, number).vision_model

    def embed(pictures: Tensor) -> Tensor:
        return model((pictures.permute(0, 3, 1, 2) / 127.5 - 1).to(number)).pooler_output

    return checked(setting, embed, setting.tensors()["pictures"], least_cosine)


def xclip(setting: Setting) -> Peer:
    model = loaded(XCLIP, setting)
    mean, deviation = torch.tensor(IMAGENET, device=setting.device)

    def embed(pictures: Tensor) -> Tensor:
        pixels = ((pictures / 255 - mean) / deviation).permute(0, 3, 1, 2)
        frames = model.visual_projection(model.vision_model(pixels).pooler_output)
        model.mit(frames.reshape(-1, 8, frames.shape[1]))
        return frames

    return checked(setting, embed, setting.tensors()["pictures"], 0.9999)


def siglip_text(setting: Setting) -> Peer:
    model = loaded(SIGLIP, setting).text_model
    return checked(setting, lambda ids: model(ids).pooler_output, setting.tensors()["ids"], 0.99)


def multilingual(setting: Setting) -> Peer:
    model = loaded(MULTILINGUAL, setting)

    def embed(ids: Tensor) -> Tensor:
        lengths, vectors = (ids >= 0).sum(1), []
        for batch in lengths.argsort().split(BATCH):
            own = ids[batch, : lengths[batch].max()]
            states = model(own.clamp(min=0), attention_mask=own >= 0).last_hidden_state
            vectors.append((states * (own >= 0)[..., None]).sum(1))
        return torch.cat(vectors)[lengths.argsort().argsort()]

    # Ours is in bytes on a CPU, and in f32 on a GPU.
    least_cosine = 0.997 if setting.device == "cpu" else 0.9999
    # Its batches differ in shape, and torch.compile would compile each.
    return checked(setting._replace(compiles=False), embed, setting.tensors()["ids"], least_cosine)


def writer(setting: Setting) -> Peer:
    """Greedy answers to one question about each picture, in one batch."""
    processor = transformers.AutoProcessor.from_pretrained(smolvlm.MODEL)
    loader = transformers.AutoModelForImageTextToText
    model = loader.from_pretrained(smolvlm.MODEL, dtype=torch.float32).to(setting.device)
    pictures = [[picture.cpu().numpy()] for picture in setting.tensors()["pictures"]]
    content = [{"type": "image"}, {"type": "text", "text": QUESTION}]
    messages = [{"role": "user", "content": content}]
    texts = [processor.apply_chat_template(messages, add_generation_prompt=True)] * len(pictures)
    options = {"do_image_splitting": False, "do_resize": False, "return_tensors": "pt"}
    inputs = processor(text=texts, images=pictures, **options).to(setting.device)
    ends = processor.tokenizer.convert_tokens_to_ids(["<end_of_utterance>", "."])

    def answer() -> list[str]:
        ids = model.generate(**inputs, max_new_tokens=28, do_sample=False, eos_token_id=ends)
        new = ids[:, inputs.input_ids.shape[1] :]
        return list(processor.batch_decode(new, skip_special_tokens=True))

    ours, theirs = bytes(map(int, setting.our_numbers)).decode().split("\n"), answer()
    require(ours == theirs, f"{ours} is not {theirs}")
    return Peer({"eager": answer}, len(pictures))
