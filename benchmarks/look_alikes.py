"""Adapt with the true source videos as groups, with those found by looks, and with none.

python -m benchmarks.look_alikes DATA --groups FILE [--model MODEL] [--nearness 0.1 0.2 ...]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from mmovar import adapt
from mmovar.cli import model_options
from mmovar.tasks import look_alikes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    model_options.add_data(parser)
    model_options.add_model(parser, runs=False)
    parser.add_argument('--nearness', type=float, nargs='+', default=[look_alikes.NEARNESS])
    flags = parser.parse_args()
    data, predictor = model_options.data_of(flags), model_options.predictor_of(flags)
    files, labels = list(data.videos.files), data.videos.labels
    groupings = {'Given': data.groups, 'None': files}
    for nearness in flags.nearness:
        look_alikes.NEARNESS = nearness
        groupings[f'By looks, {nearness}'] = look_alikes.joined_groups(files, labels, files, True)
    with TemporaryDirectory() as folder:
        nameless = [Path(folder, f'{row}.mp4') for row in range(len(files))]
        for link, file in zip(nameless, files, strict=True):
            link.symlink_to(Path(file).absolute())
        by_colours = look_alikes.joined_groups(list(map(str, nameless)), labels, files, True)
    groupings['The last, without names'] = by_colours
    print(f'{len(files)} clips\n| Groups | Their number | Zero-shot | Adapted, held out |')
    for name, groups in groupings.items():
        found = adapt(data._replace(groups=groups), predictor)
        print(f'| {name} | {found.groups} | {found.before.top1} | {found.after.top1} |', flush=True)


if __name__ == '__main__':
    main()
