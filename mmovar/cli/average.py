"""Average checkpoints, mix them with CLIP, or both, into one checkpoint."""

import argparse
from pathlib import Path

from mmovar.cli.options import add_output
from mmovar.store.atomic import check_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'checkpoint',
        nargs='+',
        type=Path,
        help="checkpoints of one model, or a run's folder for what its recipe tests",
    )
    add_output(parser)
    parser.add_argument(
        '--beta', type=float, help='mix the encoders with CLIP, keeping this fine-tuned share'
    )
    parser.add_argument('--model', help='the pre-trained model, if it has moved')


def run(arguments: argparse.Namespace) -> None:
    from mmovar.checkpoints.files import read_checkpoint, write_checkpoint
    from mmovar.checkpoints.recipe import combined
    from mmovar.checkpoints.run_folder import own_checkpoints

    output = arguments.output
    check_outputs([output])
    paths = [path for each in arguments.checkpoint for path in own_checkpoints(each)]
    checkpoints = [read_checkpoint(path) for path in paths]
    write_checkpoint(combined(checkpoints, arguments.beta, arguments.model), output)
    print(f'Wrote {output}')
