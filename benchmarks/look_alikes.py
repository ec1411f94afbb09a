"""Adapt with the true source videos as groups, with those found by looks, and with none.

python -m benchmarks.look_alikes DATA --groups FILE [--model MODEL] [--likeness 0.8 0.9 ...]
"""

import argparse

from mmovar import adapt
from mmovar.cli import model_options
from mmovar.tasks import look_alikes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    model_options.add_data(parser)
    model_options.add_model(parser, runs=False)
    parser.add_argument('--likeness', type=float, nargs='+', default=[look_alikes.LIKENESS])
    flags = parser.parse_args()
    data, predictor = model_options.data_of(flags), model_options.predictor_of(flags)
    files, labels = list(data.videos.files), data.videos.labels
    groupings = {'Given': data.groups, 'None': files}
    for likeness in flags.likeness:
        look_alikes.LIKENESS = likeness
        groupings[f'By looks, {likeness}'] = look_alikes.joined_groups(files, labels, files, True)
    print(f'{len(files)} clips\n| Groups | Their number | Zero-shot | Adapted, held out |')
    for name, groups in groupings.items():
        found = adapt(data._replace(groups=groups), predictor)
        print(f'| {name} | {found.groups} | {found.before.top1} | {found.after.top1} |', flush=True)


if __name__ == '__main__':
    main()
