"""SmolVLM2 with a prompt, in PyTorch: what one would use in place of capsprout."""

import io
import subprocess
from pathlib import Path

import torch
import transformers
from PIL import Image

MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
PLAIN = "Describe what is shown in one short sentence."
TOLD = PLAIN + " Use the one of these names that fits: {}."


def frames_of(clip: Path) -> list[Image.Image]:
    """A picture, or the frames at a quarter and at three quarters of a video."""
    if clip.suffix in (".jpg", ".png", ".tif"):
        return [Image.open(clip).convert("RGB")]
    probe = ["ffprobe", "-v", "error", "-show_entries", "format=duration", "-of", "csv=p=0"]
    seconds = float(subprocess.check_output([*probe, clip]))

    def frame(share: float) -> Image.Image:
        start = ["ffmpeg", "-v", "error", "-ss", str(share * seconds), "-i"]
        png = ["-frames:v", "1", "-f", "image2pipe", "-c:v", "png", "-"]
        return Image.open(io.BytesIO(subprocess.check_output([*start, clip, *png]))).convert("RGB")

    return [frame(0.25), frame(0.75)]


class SmolVlm:
    def __init__(self) -> None:
        torch.set_grad_enabled(False)
        # One thread costs the fewest CPU seconds.
        torch.set_num_threads(1)
        self.processor = transformers.AutoProcessor.from_pretrained(MODEL)
        loader = transformers.AutoModelForImageTextToText
        self.model = loader.from_pretrained(MODEL, dtype=torch.float32)

    def look(self, clip: Path) -> tuple[list[Image.Image], torch.Tensor]:
        """The frames and their tokens, which every prompt can share."""
        frames = frames_of(clip)
        seen = self.processor.image_processor(
            [frames], do_image_splitting=False, return_tensors="pt"
        )
        return frames, self.model.get_image_features(**seen).pooler_output

    def answer(self, frames: list[Image.Image], tokens: torch.Tensor, prompt: str) -> str:
        """Cut at the first comma or stop, which scores better than the whole answer."""
        content = [{"type": "image"}] * len(frames) + [{"type": "text", "text": prompt}]
        messages = [{"role": "user", "content": content}]
        text = self.processor.apply_chat_template(messages, add_generation_prompt=True)
        ids = self.processor(
            text=text, images=[frames], do_image_splitting=False, return_tensors="pt"
        ).input_ids
        output, answer = (
            self.model(input_ids=ids, image_hidden_states=tokens, logits_to_keep=1, use_cache=True),
            "",
        )
        for _ in range(30):
            token = output.logits[:, -1].argmax(-1, keepdim=True)
            piece = self.processor.decode(token[0])
            if piece == "<end_of_utterance>" or (piece in ",." and len(answer.split()) > 3):
                break
            answer += piece
            output = self.model(
                input_ids=token, past_key_values=output.past_key_values, use_cache=True
            )
        return answer.strip().lower()
