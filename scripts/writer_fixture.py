"""Adds a tiny random SmolVLM to tests/fixtures/backbones, and transformers' answers with it.

    pip install torch transformers && python scripts/writer_fixture.py

Most of its tokens are whole sentences, so that even random weights write a corpus.
"""

import itertools
import json

import torch
import transformers
from backbone_fixtures import OUT, picture, save_random
from tokenizers import Tokenizer, models, pre_tokenizers

QUESTIONS = ["who is shown", "what is it doing and where"]
BEFORE = "<|im_start|>User:<fake_token_around_image><global-img>"
AFTER = "<fake_token_around_image>{}<end_of_utterance>\nAssistant:"
IMAGE = 1


def main() -> None:
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    parts = [("heron", "walrus", "llama"), ("standing", "sleeping"), ("pond", "barn", "tent")]
    sentences = ["A {} is {} in a {},".format(*own) for own in itertools.product(*parts)]
    tokens = ["?", "<image>", *sentences]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    text = {**sizes, **heads, "model_type": "llama", "vocab_size": len(tokens), "pad_token_id": 0}
    text |= {"rms_norm_eps": 1e-5, "rope_theta": 30.0}
    vision = sizes | {"num_attention_heads": 2, "image_size": 32, "patch_size": 8}
    config = transformers.SmolVLMConfig(
        text_config=text,
        vision_config=vision,
        scale_factor=2,
        image_token_id=IMAGE,
        pad_token_id=0,
        tie_word_embeddings=False,
    )
    folder = save_random(transformers.SmolVLMForConditionalGeneration(config), "smolvlm")
    tokenizer.save(f"{folder}/tokenizer.json", pretty=False)
    (OUT / "smolvlm" / "generation_config.json").unlink()

    model = transformers.SmolVLMForConditionalGeneration.from_pretrained(folder)
    pixels, answers = picture(32, [0.5] * 3, [0.5] * 3)[None], {}
    for question in QUESTIONS:
        before, after = (tokenizer.encode(own).ids for own in (BEFORE, AFTER.format(question)))
        ids = torch.tensor([before + [IMAGE] * 4 + after])
        output, written = model(input_ids=ids, pixel_values=pixels, use_cache=True), []
        for _ in range(28):
            written.append(int(output.logits[0, -1].argmax()))
            past = output.past_key_values
            output = model(input_ids=torch.tensor([written[-1:]]), past_key_values=past)
        answers[question] = tokenizer.decode(written)
    (OUT / "writer.json").write_text(json.dumps(answers, indent=1) + "\n")


if __name__ == "__main__":
    main()
