"""Small models and videos in the real formats, for running the real configs quickly."""

import numpy as np
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine.config import Config
from mmengine.registry import init_default_scope

from mmovar.catalog import Vocabulary
from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.files import Checkpoint, write_checkpoint
from mmovar.config.loading import load_config
from mmovar.config.recognizers import with_training_classes
from mmovar.video import write_video

SIZE = 16
FRAMES = 4
ARCHITECTURE = dict(
    embed_dim=8,
    quick_gelu=True,
    vision_cfg=dict(image_size=SIZE, patch_size=4, width=16, head_width=8, layers=2),
    text_cfg=dict(context_length=77, width=8, heads=2, layers=1),
)
CLIP = dict(architecture=ARCHITECTURE, weights='random')
VOCABULARY = Vocabulary(('jump', 'run fast', 'sit down', 'wave a flag', 'dive'))


def small_sizes(name):
    """Return the options that shrink a config's model, clips and batches, and nothing else."""
    config = load_config(name)
    options = {'num_frames': FRAMES, 'image_size': SIZE}
    options |= {f'model.clip.{key}': value for key, value in CLIP.items()}
    if 'joint_blocks' in config.model.backbone:
        options |= {'model.backbone.joint_blocks': (2,), 'model.neck.channels': 6}
        options['model.head.channels'] = 6
    elif config.model.get('neck'):
        options |= {'model.neck.channels': 8, 'model.neck.heads': 2, 'model.neck.window': 2}
        if config.model.neck.get('sampler'):
            options['model.neck.sampler.budget'] = 3
    if 'layers' in (config.model.get('distiller') or {}):
        options['model.distiller.layers'] = (1, 2)
    if 'grid' in config.model.backbone:
        options['model.backbone.grid'] = 2
    if str(name).startswith('x_clip'):
        options |= {'model.head.heads': 2, 'model.text_encoder.heads': 2}
    if str(name).startswith('tc_clip'):
        options['model.backbone.context_tokens'] = 5
    if 'hidden' in config.model.backbone:
        options['model.backbone.hidden'] = 4
    for loader in ('train_dataloader', 'val_dataloader', 'test_dataloader'):
        if config.get(loader):
            options |= {f'{loader}.num_workers': 0, f'{loader}.batch_size': 2}
    if config.get('train_cfg'):
        options |= {'train_cfg.total_batch': 4, 'train_cfg.max_epochs': 1}
    return options


def small_config(name, **options) -> Config:
    """Load a config at small size. Two underscores in an option's name stand for a dot."""
    options = {key.replace('__', '.'): value for key, value in options.items()}
    replaced = tuple(f'{key}.' for key in options)
    sizes = {key: size for key, size in small_sizes(name).items() if not key.startswith(replaced)}
    return load_config(name, sizes | options)


def as_arguments(options):
    """Spell options as ``--cfg-options`` takes them."""

    def flat(key, value):
        if not isinstance(value, dict):
            return [f'{key}={value}']
        return [item for inner in value for item in flat(f'{key}.{inner}', value[inner])]

    return ['--cfg-options', *(item for key in options for item in flat(key, options[key]))]


def small_model_config(name, **options):
    """Load a config at small size, as if it were to be trained on ``VOCABULARY``."""
    config = small_config(name, **options)
    config.model = with_training_classes(config.model, lambda: VOCABULARY.names)
    return config


def small_model(name, **options):
    """Build a config's model at small size, the same each time."""
    init_default_scope('mmaction')
    torch.manual_seed(0)
    return MODELS.build(small_model_config(name, **options).model)


def perturb(model, scale=0.05):
    """Move every trainable weight, as training would, so that no branch stays at zero."""
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for weight in model.parameters():
            if weight.requires_grad:
                weight += scale * torch.randn(weight.shape, generator=generator)
    return model


def small_checkpoint(name, path, **options):
    """Write a checkpoint of a config's small, perturbed model, and return its path."""
    model = perturb(small_model(name, **options))
    description = ModelDescription.of(small_model_config(name, **options))
    write_checkpoint(Checkpoint(model.state_dict(), description), path)
    return path


def random_batch(clips=2, views=1, vocabulary=VOCABULARY, seed=0):
    """Return what a loader would: uint8 clips and samples that carry a vocabulary and seeds."""
    generator = torch.Generator().manual_seed(seed)
    shape = (views, 3, FRAMES, SIZE, SIZE)
    return dict(
        inputs=[torch.randint(256, shape, generator=generator).byte() for _ in range(clips)],
        data_samples=[
            ActionDataSample(
                metainfo=dict(vocabulary=vocabulary, seed=seed + clip, step_seed=seed)
            ).set_gt_label(clip % len(vocabulary))
            for clip in range(clips)
        ],
    )


def losses_of(model, batch):
    return model(**model.data_preprocessor(dict(batch), training=True), mode='loss')


def write_class_folders(root, classes, videos=2, seed=0):
    """Write a few short videos of noise for each class."""
    random = np.random.default_rng(seed)
    for name in classes:
        (root / name).mkdir(parents=True)
        for number in range(videos):
            blotches = random.integers(256, size=(8, 3, 4, 3), dtype=np.uint8)
            write_video(root / name / f'{number}.mp4', blotches.repeat(8, 1).repeat(8, 2), 10)
    return root


def write_demo_data(root, videos=4):
    """Lay out what the ``demo.py`` configs read under ``data_root``."""
    write_class_folders(root / 'shapes/train', ['jump', 'run', 'sit'], videos, seed=1)
    write_class_folders(root / 'shapes/base', ['jump', 'run', 'sit'], 1, seed=2)
    write_class_folders(root / 'shapes/novel', ['dive', 'wave'], 1, seed=3)
    return root
