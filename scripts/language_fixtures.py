"""Adds a tiny random T5, Whisper and BERT to tests/fixtures/backbones, and what transformers
makes of a sentence and a sound with them, and with the real Whisper and BERT.

    pip install torch transformers && python scripts/language_fixtures.py
"""

import json
import math
import string

import torch
import transformers
from backbone_fixtures import OUT, SIZES, save_random, start
from tokenizers import Tokenizer, models

PROMPT = "to german: "
RATE = 16_000


def of_t5() -> dict[str, list[float]]:
    letters = ["<pad>", "</s>", "?", " ", *string.ascii_lowercase]
    vocabulary = {letter: number for number, letter in enumerate(letters)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], unk_token="?"))
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 20, "num_layers": 2, "num_heads": 2}
    config = transformers.T5Config(vocab_size=len(letters), decoder_start_token_id=0, **sizes)
    config.task_specific_params = {"translation_en_to_de": {"prefix": PROMPT}}
    folder = save_random(transformers.T5ForConditionalGeneration(config), "t5")
    tokenizer.save(f"{folder}/tokenizer.json", pretty=False)
    (OUT / "t5" / "generation_config.json").unlink()

    model = transformers.T5ForConditionalGeneration.from_pretrained(folder)
    texts = [PROMPT + "A man is playing a guitar on a stage.", "ein mann spielt gitarre"]
    source, target = (torch.tensor([[*tokenizer.encode(text).ids, 1]]) for text in texts)
    output = model(source, labels=target)
    # capsprout has no word for the padding token.
    loss = torch.nn.functional.cross_entropy(
        output.logits[0, :, 1:], target[0] - 1, label_smoothing=0.1
    )
    mean = output.encoder_last_hidden_state[0].mean(0)
    return {"t5_mean_state": mean.tolist(), "t5_loss": [loss.item()]}


def of_whisper(name: str) -> list[float]:
    """The second half of the second of sound in src/encoders/tests.rs."""
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    sound = [0.3 * math.sin(sample * (0.05 + sample / 100_000)) for sample in range(RATE)]
    features = transformers.WhisperFeatureExtractor(
        feature_size=model.config.num_mel_bins, chunk_length=model.config.max_source_positions // 50
    )(sound, sampling_rate=RATE, return_tensors="pt")
    return start(model.model.encoder(features.input_features).last_hidden_state[0, 25:50].mean(0))


def of_bert(name: str) -> list[float]:
    ids = Tokenizer.from_file(transformers.utils.cached_file(name, "tokenizer.json"))
    tokens = torch.tensor([ids.encode("ein mann spielt gitarre").ids])
    return start(transformers.BertModel.from_pretrained(name)(tokens).last_hidden_state[0].mean(0))


def random_bert() -> str:
    letters = {letter: number for number, letter in enumerate("? " + string.ascii_lowercase)}
    sizes = SIZES | {"intermediate_size": 24, "max_position_embeddings": 32}
    config = transformers.BertConfig(vocab_size=len(letters), **sizes)
    folder = save_random(transformers.BertModel(config, add_pooling_layer=False), "bert")
    Tokenizer(models.BPE(letters, [], unk_token="?")).save(f"{folder}/tokenizer.json", pretty=False)
    return folder


def main() -> None:
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    sizes = {"d_model": 20, "num_mel_bins": 10, "max_source_positions": 100}
    sizes |= {"encoder_layers": 2, "encoder_attention_heads": 2, "encoder_ffn_dim": 24}
    unused = {"decoder_layers": 0, "vocab_size": 2, "max_target_positions": 2}
    unused |= {f"{token}_token_id": 0 for token in ("pad", "bos", "eos", "decoder_start")}
    config = transformers.WhisperConfig(**sizes, **unused)
    whisper = save_random(transformers.WhisperForConditionalGeneration(config), "whisper")
    (OUT / "whisper" / "generation_config.json").unlink()
    real = "openai/whisper-tiny"
    expected = of_t5() | {"whisper": of_whisper(whisper), real: of_whisper(real)}
    real = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    expected |= {"bert": of_bert(random_bert()), real: of_bert(real)}
    (OUT / "languages.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
