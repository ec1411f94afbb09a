"""Hold a device's kernels, and a mixed-precision training step, to the plain float32 path.

Each check returns what it found, and whether that passes.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from mmovar.ops import pick_backend
from mmovar.ops.backends import TOLERANCES
from mmovar.ops.self_check import largest_error
from mmovar.structures import Vocabulary

_STEP_TOLERANCE = TOLERANCES[torch.bfloat16]
# The loss scale starts at 2**16, and each step that overflows is skipped and halves it.
_MOST_SKIPPED_STEPS = 16
_VOCABULARY = Vocabulary(('jump', 'run fast', 'wave a flag'))
_SMALL_CLIP = dict(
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
    return _verdict(largest_error(backend, device, kind), TOLERANCES[kind])


def training_step(device: torch.device, dtype: str) -> tuple[str, bool]:
    """Compare how one step moves each part of a small SimVA, with the reference on the CPU."""
    expected = _updates(torch.device('cpu'), dict(chunk_size=0), dict(on_cpu=False))
    actual = _updates(device, {}, dict(dtype=dtype, on_cpu=True))
    errors = [(a - b).norm() / b.norm() for a, b in zip(actual, expected, strict=True)]
    return _verdict(torch.stack(errors).max().item(), _STEP_TOLERANCE)


def _updates(device: torch.device, neck: dict[str, Any], precision: dict[str, Any]) -> list[Tensor]:
    """Return the change of the two encoders' and the aggregator's weights in a step of SGD."""
    # The kernels can be checked even where these can't be imported.
    from mmaction.structures import ActionDataSample

    from mmovar.config.loading import load_config
    from mmovar.engine.mixed_precision import MixedPrecisionWrapper
    from mmovar.registry import MODELS

    config = load_config('_base_/models/simva').model
    config.clip = dict(architecture=_SMALL_CLIP, weights='random')
    config.neck.update(neck)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = MODELS.build(config).to(device)
        clips = list(torch.randint(256, (2, 1, 3, 4, 32, 32), dtype=torch.uint8))
    wrapper = MixedPrecisionWrapper(optimizer=torch.optim.SGD(model.parameters(), 1), **precision)
    metainfo = dict(vocabulary=_VOCABULARY, seed=0, step_seed=0)
    samples = [ActionDataSample(metainfo=metainfo).set_gt_label(label) for label in (0, 1)]

    def weights() -> list[Tensor]:
        parts = model.backbone, model.text_encoder, model.neck
        return [parameters_to_vector(part.parameters()).detach().cpu() for part in parts]

    before = weights()
    for _ in range(_MOST_SKIPPED_STEPS):
        scale = wrapper.loss_scaler.get_scale()
        model.train_step(dict(inputs=clips, data_samples=samples), wrapper)
        if wrapper.loss_scaler.get_scale() >= scale:
            break
    return [new - old for new, old in zip(weights(), before, strict=True)]


def _verdict(error: float, tolerance: float) -> tuple[str, bool]:
    return f'relative error {error:.1e}, limit {tolerance:.0e}', error <= tolerance
