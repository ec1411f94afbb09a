"""Time X-CLIP beside transformers', and TC-CLIP's text side beside its plain form, at 400 labels.

Both use the real B/32 towers, and take one clip a call.
"""

import time
from collections.abc import Callable
from statistics import median

import open_clip
import torch
import torch.nn.functional as F
import transformers
from torch import Tensor

from mmovar import Predictor
from mmovar.catalog import build_vocabulary
from mmovar.models import VideoFeatures
from mmovar.models.encoders.names import XCLIP
from mmovar.models.text_encoders import TCCLIPTextEncoder

CLIPS = 3
KINETICS = build_vocabulary('k400', 'name')


def tokens_of(opening: str = '') -> Tensor:
    """Pad only to the longest prompt, which favours the other side."""
    tokens = open_clip.tokenize([opening + prompt for (prompt,) in KINETICS.prompts])
    return tokens[:, : tokens.argmax(dim=1).max() + 1]


def compare(name: str, ours: Callable, theirs: Callable, inputs: Tensor) -> None:
    """The first call is left out of the medians."""
    seconds: list[list[float]] = [[], []]
    gap = 0.0
    for each in inputs:
        logits = []
        for side, times in zip((ours, theirs), seconds, strict=True):
            start = time.process_time()
            logits.append(side(each))
            times.append(time.process_time() - start)
        gap = max(gap, float((logits[0] - logits[1]).abs().max()))
    mine, other = (median(times[1:]) for times in seconds)
    print(
        f'{name}: {mine:.3f} CPU seconds a clip ({seconds[0][0]:.2f} for the first) against '
        f'{other:.2f}, {other / mine:.1f} times less. Logits differ by at most {gap:.1e}.'
    )


def x_clip() -> None:
    ours, theirs = Predictor('xclip').recognizer, transformers.XCLIPModel.from_pretrained(XCLIP)
    tokens = tokens_of()
    compare(
        'X-CLIP',
        lambda clip: ours.score(ours.encode(clip[None], ours.request), ours.text_encoder(KINETICS)),
        lambda clip: theirs(tokens, clip.transpose(1, 2)).logits_per_video,
        torch.randn(CLIPS + 1, 1, 3, 8, 224, 224),
    )


def tc_clip() -> None:
    encoder = TCCLIPTextEncoder(dict(weights='xclip-towers')).eval()
    tower, layer, tokens = encoder.tower, encoder.rewriter, tokens_of('a photo of a ')
    clip, mask = (
        F.normalize(torch.randn(512), dim=0),
        tower.attn_mask[: tokens.shape[1], : tokens.shape[1]],
    )

    def ours(context: Tensor) -> Tensor:
        video = VideoFeatures(clip[None, None], context=context)
        return 100 * encoder.condition(encoder(KINETICS), video).cosines(video.clip)

    def plain(context: Tensor) -> Tensor:
        states = encoder.family.run(tower.token_embedding(tokens), stop=-1)
        seen = encoder.context_norm(context)
        vectors = states[:1, 1:5] + layer.attn(layer.ln_1(states[:1, 1:5]), seen, seen)
        states[:, 1:5] = vectors + layer.mlp(layer.ln_2(vectors))
        states = tower.transformer.resblocks[-1](states, attn_mask=mask)
        ends = encoder.family.project(states[torch.arange(len(tokens)), tokens.argmax(dim=1)])
        return 100 * F.normalize(ends, dim=-1) @ clip

    compare("TC-CLIP's text", ours, plain, torch.randn(CLIPS + 1, 1, 96, 512))


if __name__ == '__main__':
    torch.manual_seed(0)
    torch.set_num_threads(1)
    with torch.inference_mode():
        x_clip()
        tc_clip()
