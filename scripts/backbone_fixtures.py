"""Writes tests/fixtures/backbones: three tiny random models, and what transformers makes of one
picture and one sentence with those and with the real models.

    pip install torch transformers && python scripts/backbone_fixtures.py
"""

import json
import string
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, models

OUT = Path(__file__).parent.parent / "tests" / "fixtures" / "backbones"
SENTENCE = "a man is playing a guitar"
SIZES = {"hidden_size": 20, "num_hidden_layers": 2, "num_attention_heads": 2}
IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


def picture(side: int, mean: list[float], spread: list[float]) -> torch.Tensor:
    """The pattern of `picture` in src/encoders/tests.rs."""
    y, x, colour = torch.meshgrid(*map(torch.arange, (side, side, 3)), indexing="ij")
    pixels = (x * (colour + 1) + x * y // 7 + 3 * y) % 256 / 255
    return ((pixels - torch.tensor(mean)) / torch.tensor(spread)).permute(2, 0, 1)[None]


def start(vector: torch.Tensor) -> list[float]:
    return [round(value, 6) for value in (vector / vector.norm()).flatten()[:20].tolist()]


def of_siglip(name: str, ids: list[int], padding: int) -> dict[str, list[float]]:
    model = transformers.SiglipModel.from_pretrained(name)
    vision = model.vision_model(
        picture(model.config.vision_config.image_size, [0.5] * 3, [0.5] * 3)
    )
    across = round(vision.last_hidden_state.shape[1] ** 0.5)
    corner = vision.last_hidden_state.view(across, across, -1)[: across // 2, across // 2 :]
    ids = ids + [padding] * (model.config.text_config.max_position_embeddings - len(ids))
    return {
        "frame": start(vision.pooler_output),
        "top_right": start(model.vision_model.head(corner.flatten(0, 1)[None])),
        "sentence": start(model.text_model(torch.tensor([ids])).pooler_output),
    }


def of_dinov2(name: str) -> dict[str, list[float]]:
    model = transformers.Dinov2Model.from_pretrained(name)
    tokens = model(picture(16 * model.config.patch_size, *IMAGENET)).last_hidden_state[0]
    corner = tokens[1:].view(16, 16, -1)[:8, 8:]
    return {"frame": start(tokens[0]), "top_right": start(corner.mean((0, 1)))}


def of_xclip(name: str, tokenizer: Tokenizer) -> dict[str, list[float]]:
    model = transformers.XCLIPModel.from_pretrained(name)
    first = picture(model.config.vision_config.image_size, *IMAGENET)
    video = torch.cat([first.roll(-time, 2) for time in range(8)])
    frames = model.visual_projection(model.vision_model(video).pooler_output)
    clip = model.mit(frames[None]).pooler_output
    words = model.text_model(torch.tensor([tokenizer.encode(SENTENCE).ids])).last_hidden_state
    return {
        "first": start(frames[0]),
        "last": start(frames[7]),
        "clip": start(clip),
        "sentence": start(model.text_projection(words[0, -1])),
    }


def save_random(model: torch.nn.Module, name: str) -> str:
    for key, parameter in model.named_parameters():
        parameter.normal_(1.0 if "norm" in key and "weight" in key else 0.0, 0.2)
    model.half().save_pretrained(OUT / name)
    # Sixteen bits keep the files small; the sums are still made in thirty-two.
    config = json.loads((OUT / name / "config.json").read_text().replace("float16", "float32"))
    (OUT / name / "config.json").write_text(json.dumps(config, indent=1) + "\n")
    return str(OUT / name)


def main() -> None:
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    tower = SIZES | {"intermediate_size": 24}
    text = tower | {"vocab_size": 30, "max_position_embeddings": 32}
    text |= {"bos_token_id": 0, "eos_token_id": 1}
    vision = tower | {"image_size": 32, "patch_size": 8}
    config = transformers.SiglipConfig(text_config=text, vision_config=vision)
    siglip = save_random(transformers.SiglipModel(config), "siglip")
    letters = ["<pad>", "</s>", "?", " ", *string.ascii_lowercase]
    vocabulary = {letter: number for number, letter in enumerate(letters)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], unk_token="?"))
    tokenizer.save(f"{siglip}/tokenizer.json", pretty=False)
    config = transformers.Dinov2Config(**SIZES, mlp_ratio=1, image_size=10, patch_size=2)
    dinov2 = save_random(transformers.Dinov2Model(config), "dinov2")

    over_time = {"mit_hidden_size": 20, "mit_intermediate_size": 24, "mit_num_attention_heads": 4}
    config = transformers.XCLIPConfig(
        text_config=text,
        vision_config=vision | over_time,
        projection_dim=20,
        prompt_layers=0,
    )
    xclip = save_random(transformers.XCLIPModel(config), "xclip")
    tokenizer.save(f"{xclip}/tokenizer.json", pretty=False)

    def ids(own: Tokenizer) -> list[int]:
        return list(own.encode(SENTENCE, add_special_tokens=False).ids)

    first, second = "google/siglip-base-patch16-224", "google/siglip2-base-patch16-224"
    video = "microsoft/xclip-base-patch32"
    gemma = transformers.AutoTokenizer.from_pretrained(second)
    padded = gemma(SENTENCE, padding="max_length", max_length=64).input_ids
    expected = {
        "siglip": of_siglip(siglip, ids(tokenizer), 1),
        "dinov2": of_dinov2(dinov2),
        "xclip": of_xclip(xclip, tokenizer),
        first: of_siglip(first, ids(Tokenizer.from_pretrained(first)), 1),
        second: of_siglip(second, padded, 0) | {"ids": padded},
        "facebook/dinov2-small": of_dinov2("facebook/dinov2-small"),
        video: of_xclip(video, Tokenizer.from_pretrained(video)),
    }
    (OUT / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
