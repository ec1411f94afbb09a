"""What one would write without mmovar: SigLIP on a video, with transformers and PyAV.

python -m benchmarks.plain_script VIDEO LABEL...
"""

import sys
from collections.abc import Callable, Sequence

import av
import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModel, PreTrainedTokenizerFast

MODEL = 'google/siglip-base-patch16-224'
FRAMES = 8
PROMPT = 'a photo of a person {}.'


class PlainModel:
    """``encode`` maps pixels to embeddings, and another runtime may take its place."""

    def __init__(self, labels: Sequence[str]) -> None:
        torch.set_grad_enabled(False)
        self.model = model = AutoModel.from_pretrained(MODEL)
        self.processor = AutoImageProcessor.from_pretrained(MODEL)
        prompts = [PROMPT.format(label) for label in labels]
        tokenizer = PreTrainedTokenizerFast.from_pretrained(MODEL)
        tokens = tokenizer(prompts, padding='max_length', return_tensors='pt')
        self.text = torch.nn.functional.normalize(model.text_model(tokens.input_ids).pooler_output)
        self.encode: Callable[[torch.Tensor], torch.Tensor]
        self.encode = lambda pixels: model.vision_model(pixels).pooler_output

    def pixels(self, path: str) -> torch.Tensor:
        with av.open(path) as container:
            frames = list(container.decode(video=0))
        chosen = ((np.arange(FRAMES) + 0.5) * len(frames) / FRAMES).astype(int)
        images = [frames[index].to_ndarray(format='rgb24') for index in chosen]
        return self.processor(images=images, return_tensors='pt').pixel_values

    def best_label(self, path: str) -> int:
        return int((self.text @ self.encode(self.pixels(path)).mean(dim=0)).argmax())


if __name__ == '__main__':
    video, *names = sys.argv[1:]
    print(names[PlainModel(names).best_label(video)])
