"""Base to novel on UCF-101's standard lists, with one frame standing for each video.

    python -m benchmarks.ucf101_frames FRAMES [--lists DIR] [--amp] [--run ROW ...]

FRAMES has a picture for each video, as CLASS/VIDEO.jpg. Each ROW is trained by tools/train.py at
its recipe's batch, rates and epochs, and tested by tools/test.py. A run that was stopped resumes.
Which videos it got right goes into ucf101_frames.json, so that rows which were run at different
times can be compared video by video. The table has all the rows in that file.
"""

import argparse
import base64
import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mmaction.registry import DATASETS
from mmengine.registry import init_default_scope

from benchmarks.harmonic_mean import gain_in_harmonic_mean, harmonic_mean
from mmovar.catalog import get_benchmark, read_video_list
from mmovar.catalog.lists.prepared import write_prepared
from mmovar.config.loading import load_config
from mmovar.datasets.subset import Subset
from mmovar.research.preparation.download import standard_list_file
from mmovar.tasks.intervals import accuracy

RECORD = Path(__file__).with_suffix('.json')
TOOLS = Path(__file__).parents[1] / 'tools'
B32 = 'timm/vit_base_patch32_clip_224.openai'
STORED = 'stored_features.views=0'
FROZEN = ('model.backbone.frozen=True', 'model.text_encoder.frozen=True', STORED)
# A lone frame would be its own neighbour twice, and the three clips of their tests are one.
ONE_FRAME = ('model.backbone.mask_ends=True', 'test_dataloader.dataset.pipeline.0.num_clips=1')


class Row(NamedTuple):
    method: str
    model: str = B32
    options: tuple[str, ...] = ()


ROWS = {
    'frozen': Row('clip', options=(STORED,)),
    'frozen_described': Row('clip', options=(STORED, 'prompts=described')),
    'vifi_clip': Row('vifi_clip'),
    'froster': Row('froster', options=ONE_FRAME),
    'mlkd_clip': Row('mlkd_clip', options=ONE_FRAME),
    'simva': Row('simva'),
    'simva_residual': Row('simva_residual'),
    'b16_frozen': Row('clip', 'clip', (STORED,)),
    'b16_frozen_described': Row('clip', 'clip', (STORED, 'prompts=described')),
    'b16_simva': Row('simva', 'clip', FROZEN),
    'b16_simva_residual': Row('simva_residual', 'clip', FROZEN),
}


def prepare(frames: Path, lists: Path | None, root: Path) -> None:
    """Write the standard lists that ``frames`` covers, as `mmovar prepare` would for videos."""
    facts, prepared = get_benchmark('ucf101'), {}
    pictures = {file.stem: f'frames/{file.relative_to(frames)}' for file in frames.glob('*/*.jpg')}
    for name, source in facts.lists.items():
        listed = read_video_list(standard_list_file(source, lists), facts.class_names(name), 0)
        stems = [Path(file).stem for file in listed.files]
        if pictures.keys() >= set(stems):
            prepared[name] = replace(listed, files=[pictures[stem] for stem in stems])
    write_prepared(facts.name, root, prepared, {})
    if not (root / 'frames').exists():
        (root / 'frames').symlink_to(frames.resolve())


def run(row: Row, data: Path, folder: Path, amp: bool, config: str = '') -> list[dict]:
    """Return the test's record of each video."""
    config, dump = config or f'{row.method}/ucf101_b2n', folder / 'predictions.pkl'
    flags = ['--model', row.model, '--frames', '1', '--work-dir', folder, *['--amp'] * amp]
    flags += ['--cfg-options', f'data_root={data}', *row.options]
    flags += ['test_dataloader.num_workers=0', 'test_dataloader.batch_size=32']
    if not dump.exists():
        if trains := row.method != 'clip':
            batch = load_config(config).train_cfg.total_batch
            flags += ['train_dataloader.num_workers=0', f'train_dataloader.batch_size={batch}']
            flags += ['optim_wrapper.optimizer.fused=True', 'model.recompute=False']
            _call('train.py', config, '--resume', *flags)
        _call('test.py', config, *[folder] * trains, '--dump', dump, *flags)
    return pickle.loads(dump.read_bytes())


def _call(tool: str, *arguments: object) -> None:
    subprocess.run([sys.executable, TOOLS / tool, *map(str, arguments)], check=True)


def hits_of(records: list[dict], subsets: list[Subset]) -> dict[str, str]:
    """Return for each reading whether it is right about each video, base first, as packed bits."""
    by_video = {
        record['video_index']: dict(prediction=record['view_logits'], **record.get('readings', {}))
        for record in records
    }
    return {
        reading: base64.b64encode(
            np.packbits(
                [
                    int(by_video[video][reading][0, list(subset.columns)].argmax()) == label
                    for subset in subsets
                    for video, label in zip(subset.videos, subset.labels, strict=True)
                ]
            ).tobytes()
        ).decode()
        for reading in by_video[0]
    }


def print_table(record: dict[str, dict[str, str]], groups: np.ndarray, is_base: np.ndarray) -> None:
    hits = {
        f'{row}, {reading}'.removesuffix(', prediction'): np.unpackbits(
            np.frombuffer(base64.b64decode(bits), np.uint8), count=len(groups)
        )
        for row in ROWS
        for reading, bits in record.get(row, {}).items()
        if reading != 'sum'  # That is the prediction.
    }
    print(f'{is_base.sum()} base and {(~is_base).sum()} novel videos in {len(set(groups))} groups')
    rivals = ['frozen', 'frozen_described', 'vifi_clip']
    gains = ' | On '.join([*rivals, 'its global cosine'])
    print(f'| Row | Base | Novel | Harmonic mean | Its gain on {gains} |')
    for name, correct in hits.items():
        size = 'b16_' * name.startswith('b16_')
        cells = [
            *(accuracy(correct[on], groups[on]) for on in (is_base, ~is_base)),
            harmonic_mean(correct, is_base, groups),
            *(
                gain_in_harmonic_mean(hits[rival], correct, is_base, groups)
                if rival in hits.keys() - {name}
                else ''
                for rival in [*(size + each for each in rivals), f'{name.split(",")[0]}, global']
            ),
        ]
        print(f'| {name} | {" | ".join(map(str, cells))} |')


def group_of(video: str) -> str:
    """As in v_Archery_g01_c02, the clips of a group were cut from one video."""
    return Path(video).stem.rpartition('_')[0]


def parse(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, Path]:
    """Return the flags, and the folder in which the frames are now prepared."""
    parser.add_argument('frames', type=Path)
    parser.add_argument('--lists', type=Path, help='as for `mmovar prepare`')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/ucf101_frames'))
    parser.add_argument('--amp', action='store_true', help='bfloat16, for a CPU that has it')
    flags = parser.parse_args()
    root = flags.work_dir.resolve() / 'data/ucf101'
    prepare(flags.frames, flags.lists, root)
    return flags, root


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--run', nargs='+', default=[], choices=ROWS, metavar='ROW')
    flags, root = parse(parser)
    data = root.parent
    init_default_scope('mmaction')
    config = load_config('clip/ucf101_b2n', {'data_root': str(data)})
    tested = DATASETS.build(config.test_dataloader.dataset).metainfo
    subsets = tested['subsets']
    for name in flags.run:
        hits = hits_of(run(ROWS[name], data, flags.work_dir / name, flags.amp), subsets)
        RECORD.write_text(json.dumps(json.loads(RECORD.read_text()) | {name: hits}, indent=1))
    videos = [tested['videos'][video] for subset in subsets for video in subset.videos]
    is_base = np.array([subset.name == 'base' for subset in subsets for _ in subset.videos])
    groups = np.array(list(map(group_of, videos)))
    print_table(json.loads(RECORD.read_text()), groups, is_base)


if __name__ == '__main__':
    main()
