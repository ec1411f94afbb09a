"""Pre-train a miniature open_clip model on captioned stills. It never sees or reads of motion."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor

from mmovar.research.demo.shapes import COLOURS, OUTLINES, draw, random_background, random_pose

ARCHITECTURE: dict[str, Any] = dict(
    embed_dim=32,
    vision_cfg=dict(image_size=32, patch_size=8, width=48, head_width=12, layers=2, mlp_ratio=2),
    text_cfg=dict(context_length=16, width=48, heads=4, layers=1, mlp_ratio=2),
)
_BATCH = 64
# For an axis, the words for poses below the first value and above the second.
_PLACES = dict(
    x=((0.4, 'left'), (0.6, 'right')),
    y=((0.4, 'top'), (0.6, 'bottom')),
    radius=((0.16, 'small'), (0.22, 'large')),
)


def pretrain(folder: Path, seed: int, steps: int = 600, stills: int = 4096) -> None:
    """Train with CLIP's contrastive loss, and save a folder that open_clip itself can load."""
    torch.manual_seed(seed)
    images, tokens = _captioned_stills(np.random.default_rng(seed), stills)
    model = open_clip.CLIP(**ARCHITECTURE)
    # Random rows tell words apart well enough, and updating 49,408 of them would take longest.
    torch.nn.init.normal_(model.token_embedding.weight, std=0.2).requires_grad_(False)
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, steps)
    for rows in torch.randint(stills, (steps, _BATCH)):
        image_embeddings = model.encode_image(images[rows], normalize=True)
        text_embeddings = model.encode_text(tokens[rows], normalize=True)
        logits = model.logit_scale.exp() * image_embeddings @ text_embeddings.T
        pairs = torch.arange(_BATCH)
        optimizer.zero_grad()
        (F.cross_entropy(logits, pairs) + F.cross_entropy(logits.T, pairs)).backward()
        optimizer.step()
        schedule.step()
    folder.mkdir(parents=True, exist_ok=True)
    save_file(model.state_dict(), folder / 'open_clip_model.safetensors')
    (folder / 'open_clip_config.json').write_text(json.dumps(dict(model_cfg=ARCHITECTURE)))


def _captioned_stills(random: np.random.Generator, count: int) -> tuple[Tensor, Tensor]:
    stills, captions = [], []
    for _ in range(count):
        colour, outline = random.choice(list(COLOURS)), random.choice(list(OUTLINES))
        pose = random_pose(random)
        stills.append(draw(random_background(random), colour, outline, pose))
        details = [
            low_word if pose[axis] < low else high_word
            for axis, ((low, low_word), (high, high_word)) in _PLACES.items()
            if not low <= pose[axis] <= high and random.random() < 0.5
        ]
        captions.append(' '.join([colour, outline, *random.permutation(details)]))
    images = torch.from_numpy(np.stack(stills)).permute(0, 3, 1, 2) / 255
    images = F.interpolate(images, ARCHITECTURE['vision_cfg']['image_size'], mode='area')
    mean, std = torch.tensor([open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD])
    tokens = open_clip.tokenize(captions, ARCHITECTURE['text_cfg']['context_length'])
    return (images - mean[:, None, None]) / std[:, None, None], tokens
