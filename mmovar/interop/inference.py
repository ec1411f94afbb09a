"""Have ``init_recognizer`` and the inferencers load and feed our recognizers as ``test`` does.

MMAction2 may be half imported when this is, so it imports the rest only when a config needs it.
"""

from functools import wraps
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from mmovar.config.stock_tools import names_our_parts
from mmovar.interop.callers import callers_variables


def mend_init_recognizer(module: ModuleType) -> None:
    """Replace what it calls, since it may be imported, or even running, before mmovar is."""
    registry, load = module.MODELS, module.load_checkpoint

    def build(settings: Any) -> Any:
        given = _variables_with('config', 'checkpoint')
        config, file = given['config'], given['checkpoint']
        if file is not None and _is_ours_to_load(config, file):
            return _loaded(config, file)
        _check_stock_file(config, file)
        return registry.build(settings)

    def load_unless_loaded(model: Any, *args: Any, **kwargs: Any) -> None:
        if not getattr(model, 'has_checkpoint', False):
            load(model, *args, **kwargs)

    vars(module).update(MODELS=SimpleNamespace(build=build), load_checkpoint=load_unless_loaded)


def mend_inferencer(module: ModuleType) -> None:
    inferencer = module.ActionRecogInferencer
    init_model, init_pipeline = inferencer._init_model, inferencer._init_pipeline

    @wraps(init_model)
    def model_for(self: Any, cfg: Any, weights: str | None, device: str = 'cpu') -> Any:
        if not _is_ours_to_load(cfg, weights):
            _check_stock_file(cfg, weights)
            return init_model(self, cfg, weights, device)
        model = _loaded(cfg, weights)
        model.cfg = cfg
        return model.to(device).eval()

    @wraps(init_pipeline)
    def pipeline_for(self: Any, cfg: Any) -> Any:
        if not names_our_parts(cfg):
            return init_pipeline(self, cfg)
        from mmovar.interop.labels import is_vocabulary, vocabulary_step

        dataset, last = cfg.test_dataloader.dataset, []
        if _is_ours(cfg):
            last = [vocabulary_step(cfg, _variables_with('label_file', 'pack_cfg')['label_file'])]
        steps = [step for step in dataset.pipeline if not is_vocabulary(step)] + last
        cfg.setdefault('visualizer', dict(type='ActionVisualizer'))  # It is handed the labels.
        if any(step['type'] == 'mmovar.LoadClip' for step in steps):
            return module.Compose([_as_sample, *steps])
        dataset.pipeline = steps
        return init_pipeline(self, cfg)

    inferencer._init_model, inferencer._init_pipeline = model_for, pipeline_for


def _variables_with(*names: str) -> dict[str, Any]:
    return next(each for each in callers_variables() if each.keys() >= {*names})


def _is_ours(config: Any) -> bool:
    if not names_our_parts(config):
        return False
    from mmovar.config.recognizers import is_open_vocabulary

    return is_open_vocabulary(config.get('model'))


def _is_ours_to_load(config: Any, file: str | Path | None) -> bool:
    if not _is_ours(config):
        return False
    from mmovar.interop.plain_files import is_left_to_mmengine

    return not (file and is_left_to_mmengine(config, file))


def _loaded(config: Any, file: str | Path | None) -> Any:
    from mmovar.training.testing import tested_model

    return tested_model(config, [Path(file).expanduser()] if file else [])


def _check_stock_file(config: Any, file: str | Path | None) -> None:
    if file and names_our_parts(config) and Path(file).is_file():
        from mmovar.store.integrity import check_intact

        check_intact(file)


def _as_sample(video: Any) -> dict[str, Any]:
    source = 'filename' if isinstance(video, str | Path) else 'frames'
    return {source: video, 'label': -1, 'start_index': 0, 'modality': 'RGB'}
