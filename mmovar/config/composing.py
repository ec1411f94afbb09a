"""For config files, which call these on their ``_base_`` to state each thing once.

They act at once, unlike a shortcut, so a config that inherits the result may change any part of it.
"""

from collections.abc import Mapping
from typing import Any

from mmovar.config.entries import entries
from mmovar.config.pipelines import follow_pipelines, note_pipelines


def restate(base: Any, only: Mapping[str, Any] | None = None, **settings: Any) -> None:
    """Give these settings new values, in each part that states them or that has all of ``only``."""
    follow_pipelines(base)
    for _, entry in entries(base):
        if only and all(entry.get(key) == only[key] for key in only):
            entry.update(settings)
        elif not only and ('type' in entry or 'pipeline' in entry):
            entry.update({key: settings[key] for key in settings if key in entry})
    note_pipelines(base)


def use_inputs(base: Any, train_pipeline: list, test_pipeline: list, prompts: Any) -> None:
    """Give the loaders their pipelines and prompts."""
    base.train_pipeline = train_pipeline
    base.train_dataloader.dataset = dict(pipeline=train_pipeline, prompts=prompts)
    base.test_dataloader.dataset.update(pipeline=test_pipeline, prompts=prompts)
    # MMAction2's inference_recognizer runs this on a lone video, with no data set to name classes.
    vocabulary = dict(type='mmovar.AttachVocabulary', classes='k400', prompts=prompts)
    base.test_pipeline = [*test_pipeline, vocabulary]
    note_pipelines(base)


def use_data(base: Any) -> None:
    """Point the loaders at the ``train_data`` and ``benchmarks`` of a file in _base_/datasets."""
    if base.train_dataloader:
        base.train_dataloader.dataset.update(base.train_data)
    base.test_dataloader.dataset.benchmarks = base.benchmarks
    restate(base, classes=base.train_data.benchmark)
    if base.pop('tells_left_from_right', False):
        for _, step in entries(base):
            if step.get('type') == 'mmovar.Flip':
                step['probability'] = 0
        note_pipelines(base)
