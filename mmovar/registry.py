"""Children of MMAction2's registries. Configs name what is in them as ``type='mmovar.X'``."""

from mmaction import registry as parents
from mmengine.registry import Registry


def _child(parent: Registry, location: str) -> Registry:
    return Registry(parent.name, parent=parent, scope='mmovar', locations=[location])


MODELS = _child(parents.MODELS, 'mmovar.models')
DATASETS = _child(parents.DATASETS, 'mmovar.datasets')
TRANSFORMS = _child(parents.TRANSFORMS, 'mmovar.datasets.transforms')
METRICS = _child(parents.METRICS, 'mmovar.training.metrics')
DATA_SAMPLERS = _child(parents.DATA_SAMPLERS, 'mmovar.training.engine')
HOOKS = _child(parents.HOOKS, 'mmovar.training.engine')
LOOPS = _child(parents.LOOPS, 'mmovar.training.engine')
# The runner looks a wrapper up from the root, which sees no further than its own children.
MODEL_WRAPPERS = _child(parents.MMENGINE_MODEL_WRAPPERS, 'mmovar.training.engine')
OPTIM_WRAPPERS = _child(parents.OPTIM_WRAPPERS, 'mmovar.training.engine')
OPTIM_WRAPPER_CONSTRUCTORS = _child(parents.OPTIM_WRAPPER_CONSTRUCTORS, 'mmovar.training.engine')
PARAM_SCHEDULERS = _child(parents.PARAM_SCHEDULERS, 'mmovar.training.engine')
RUNNERS = _child(parents.RUNNERS, 'mmovar.interop.commands')
