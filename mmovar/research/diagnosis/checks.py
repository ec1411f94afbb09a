"""Hold a device's kernels, and a mixed-precision training step, to the plain float32 path.

Each check returns what it found, and whether that passes.
"""

from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from mmovar.catalog import Vocabulary
from mmovar.ops import pick_backend
from mmovar.ops.backends import TOLERANCES
from mmovar.ops.gpu.build_tools import missing_build_tools
from mmovar.ops.self_check import largest_error

_STEP_TOLERANCE = TOLERANCES[torch.bfloat16]
# The loss scale starts at 2**16, and each step that overflows is skipped and halves it.
_MOST_SKIPPED_STEPS = 16
_FRAMES = 6  # As in the demo's configs.
_VOCABULARY = Vocabulary(('jump', 'run fast', 'wave a flag'))
SMALL_CLIP = dict(
    embed_dim=32,
    vision_cfg=dict(image_size=32, patch_size=4, width=64, head_width=32, layers=2),
    text_cfg=dict(context_length=16, width=32, heads=2, layers=1),
)


def half_precisions(device: torch.device) -> list[str]:
    """Name the types that mixed precision can use on a device."""
    if device.type == 'cpu':
        return ['bfloat16']
    has_bfloat16 = torch.cuda.get_device_capability(device) >= (8, 0)
    return ['float16', 'bfloat16'] if has_bfloat16 else ['float16']


def chosen_backend(device: torch.device) -> tuple[str, bool]:
    return pick_backend(device), True


def kernels(backend: str, device: torch.device, dtype: str) -> tuple[str, bool]:
    kind = getattr(torch, dtype)
    return verdict(largest_error(backend, device, kind), TOLERANCES[kind])


def triton_build_tools() -> tuple[str, bool]:
    missing = missing_build_tools()
    return missing or 'a C compiler and Python.h', not missing


def training_step(device: torch.device, dtype: str, method: str | None = None) -> tuple[str, bool]:
    """Compare how one step moves each part of a small model, with the reference on the CPU.

    The model is a method's demo, or by default SimVA with the paper's aggregator.
    """
    name = f'{method}/demo' if method else '_base_/models/simva'
    plain = {} if method else dict(chunk_size=0)
    expected = _updates(name, torch.device('cpu'), plain, dict(on_cpu=False))
    actual = _updates(name, device, {}, dict(dtype=dtype, on_cpu=True))
    errors = [(a - b).norm() / b.norm() for a, b in zip(actual, expected, strict=True)]
    return verdict(torch.stack(errors).max().item(), _STEP_TOLERANCE)


@torch.random.fork_rng(devices=[])
def _updates(
    name: str, device: torch.device, neck: dict[str, Any], precision: dict[str, Any]
) -> list[Tensor]:
    """Return the change of each trained part's weights in a step of SGD."""
    # The kernels can be checked even where these can't be imported.
    from mmaction.structures import ActionDataSample
    from mmengine.config import ConfigDict

    from mmovar.config.loading import load_config
    from mmovar.config.recognizers import with_training_classes
    from mmovar.registry import MODELS
    from mmovar.training.engine.mixed_precision import MixedPrecisionWrapper

    config = ConfigDict(with_training_classes(load_config(name).model, lambda: _VOCABULARY.names))
    config.clip = dict(architecture=SMALL_CLIP, weights='random')
    if neck:
        config.neck.update(neck)
    if config.backbone.type == 'mmovar.TCCLIPBackbone':
        # Rounding changes which tokens are picked and paired, but not the mean of them all.
        config.backbone.update(seed_share=1, context_tokens=1)
    torch.default_generator.manual_seed(0)
    model = MODELS.build(config)
    parts = [[w for w in part.parameters() if w.requires_grad] for part in model.children()]
    # At first adapters are zero and a student equals its teacher, so some gradients are only noise.
    for weight in chain.from_iterable(parts):
        weight.data += 0.02 * torch.randn_like(weight)
    # Rounding reaches the loss times a logit scale, and the limit is for an untrained CLIP's.
    if hasattr(model.neck, 'logit_scale'):
        model.neck.logit_scale.data.copy_(model.text_encoder.tower.logit_scale.data)
    model.to(device)
    # Two clips of the same noise would look alike, and their gradients cancel down to rounding.
    dark, other = torch.randint(128, (2, 1, 3, _FRAMES, 32, 32), dtype=torch.uint8)
    clips = [dark, other + 128]
    wrapper = MixedPrecisionWrapper(optimizer=torch.optim.SGD(model.parameters(), 1), **precision)
    metainfo = dict(vocabulary=_VOCABULARY, seed=0, step_seed=0)
    samples = [ActionDataSample(metainfo=metainfo).set_gt_label(label) for label in (0, 1)]

    def weights() -> list[Tensor]:
        return [parameters_to_vector(part).detach().cpu() for part in parts if part]

    before = weights()
    for _ in range(_MOST_SKIPPED_STEPS):
        scale = wrapper.loss_scaler.get_scale()
        model.train_step(dict(inputs=clips, data_samples=samples), wrapper)
        if wrapper.loss_scaler.get_scale() >= scale:
            break
    return [new - old for new, old in zip(weights(), before, strict=True)]


def verdict(error: float, tolerance: float) -> tuple[str, bool]:
    return f'relative error {error:.1e}, limit {tolerance:.0e}', error <= tolerance
