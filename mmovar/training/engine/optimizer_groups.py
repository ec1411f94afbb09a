"""Optimizer groups by where a weight came from."""

from typing import Any

from mmaction.registry import OPTIM_WRAPPERS, OPTIMIZERS
from mmengine.optim import OptimWrapper
from torch import nn

from mmovar.errors import InputError
from mmovar.models.state_dicts import is_pretrained
from mmovar.registry import OPTIM_WRAPPER_CONSTRUCTORS
from mmovar.training.engine.data_parallel import unwrapped


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class PretrainedOrNewConstructor:
    """Give pre-trained weights the optimizer's rate and new ones ``paramwise_cfg.new_lr``.

    ``paramwise_cfg.head_lr`` gives the head's another. A module may name new weights that take the
    first rate in its ``at_pretrained_rate()``. Unless ``paramwise_cfg.decay_all`` is set, weights
    with fewer than two dimensions don't decay, nor do those that a module names in its
    ``no_weight_decay()``. Frozen weights are left out.
    """

    def __init__(
        self, optim_wrapper_cfg: dict[str, Any], paramwise_cfg: dict[str, Any] | None = None
    ) -> None:
        self.wrapper = {'type': 'OptimWrapper', **optim_wrapper_cfg}
        self.optimizer = self.wrapper.pop('optimizer')
        options = dict(paramwise_cfg or {})
        self.new_lr = options.pop('new_lr', self.optimizer['lr'])
        self.head_lr = options.pop('head_lr', None)
        self.decay_all = options.pop('decay_all', False)
        if options:
            raise InputError(
                f'paramwise_cfg takes new_lr, head_lr and decay_all here, not {", ".join(options)}.'
            )

    def __call__(self, model: Any) -> OptimWrapper:
        model = unwrapped(model)
        exempt, slow = (_named_by(model, way) for way in ('no_weight_decay', 'at_pretrained_rate'))
        groups: dict[tuple[bool, bool, bool], list[nn.Parameter]] = {}
        for name, weight in model.named_parameters():
            if weight.requires_grad:
                in_head = self.head_lr is not None and name.startswith('head.')
                decays = self.decay_all or (weight.ndim > 1 and name not in exempt)
                key = (is_pretrained(name) or name in slow, in_head, decays)
                groups.setdefault(key, []).append(weight)
        if not groups:
            raise InputError('Every weight of this model is frozen, so there is nothing to train.')
        # New weights come first, since the log shows the first group's rate beside the base rate.
        settings = [
            dict(params=weights)
            | ({} if pretrained else dict(lr=self.head_lr if in_head else self.new_lr))
            | ({} if decays else dict(weight_decay=0.0))
            for (pretrained, in_head, decays), weights in sorted(groups.items())
        ]
        optimizer = OPTIMIZERS.build({**self.optimizer, 'params': settings})
        return OPTIM_WRAPPERS.build({**self.wrapper, 'optimizer': optimizer})


def _named_by(model: nn.Module, method: str) -> set[str]:
    return {
        f'{prefix}.{name}'
        for prefix, module in model.named_modules()
        for name in getattr(module, method, tuple)()
    }
