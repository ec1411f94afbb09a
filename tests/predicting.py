"""What the tests of predict, timeline, explain and export share."""

import json

import numpy as np
import torch

from mmovar import Predictor
from mmovar.cli import main
from mmovar.video import VideoError
from mmovar.video.source import Source

LABELS = ['jump', 'run fast', 'Sit_Down']


def blotches(frames=8, seed=0, shape=(3, 4)):
    random = np.random.default_rng(seed)
    return random.integers(256, size=(frames, *shape, 3), dtype=np.uint8).repeat(8, 1).repeat(8, 2)


def predictor_of(checkpoint, fast=False):
    return Predictor(checkpoint, device='cpu', fast=fast)


def stored_features(predictor, videos):
    """Yield each video's features, or its error, through the store."""
    for clip in predictor.clips(map(Source, videos), stored=True):
        yield clip if isinstance(clip, VideoError) else clip.features()


def frames_encoded(predictor):
    counts = []
    predictor.recognizer.backbone.tower.conv1.register_forward_hook(
        lambda module, inputs, output: counts.append(len(output))
    )
    return counts


def rewritten(checkpoint, path, change):
    """Copy a checkpoint, letting ``change`` edit its description."""
    content = torch.load(checkpoint, weights_only=True)
    change(content['mmovar'])
    torch.save(content, path)
    return path


def command(capsys, *arguments):
    """Run the command line, and return its status, standard output and standard error."""
    capsys.readouterr()
    status = main([str(argument) for argument in arguments])
    return status, *capsys.readouterr()


def predicted(capsys, *arguments):
    status, out, err = command(capsys, 'predict', '--json', *arguments)
    assert status == 0, err
    return [json.loads(line) for line in out.splitlines()]
