"""Average checkpoints, mix them with CLIP, or both, into one checkpoint."""

import argparse
from pathlib import Path

from mmovar.cli.options import add_output
from mmovar.store.atomic import check_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('checkpoint', nargs='+', type=Path, help='checkpoints of one model')
    add_output(parser)
    parser.add_argument(
        '--beta', type=float, help='mix the encoders with CLIP, keeping this fine-tuned share'
    )
    parser.add_argument('--model', help='the pre-trained model, if it has moved')


def run(arguments: argparse.Namespace) -> None:
    from mmovar.checkpoints.averaging import average, ensemble
    from mmovar.checkpoints.files import read_checkpoint, write_checkpoint

    output = arguments.output
    check_outputs([output])
    checkpoint = average([read_checkpoint(path) for path in arguments.checkpoint])
    if arguments.beta is not None:
        checkpoint = ensemble(checkpoint, arguments.beta, arguments.model)
    write_checkpoint(checkpoint, output)
    print(f'Wrote {output}')
