"""Turn another project's released checkpoint into one of mmovar's."""

import argparse
from pathlib import Path

from mmovar.cli.options import add_cfg_options, add_output, cfg_options, count
from mmovar.store.atomic import check_outputs

PEERS = (
    'vifi_clip',
    'froster',
    'open_vclip',
    'x_clip',
    'action_clip',
    'tc_clip',
    'bdc_clip',
    'ost',
    'vita_clip',
    'maxi',
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('peer', choices=PEERS)
    parser.add_argument('checkpoint', type=Path, help="the peer's file")
    add_output(parser)
    parser.add_argument(
        '--config', help='our recipe for what it was trained on, if not PEER/k400_zs'
    )
    parser.add_argument('--frames', metavar='N', type=count, help="its clips', if it doesn't say")
    add_cfg_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from mmovar.checkpoints.conversion import convert
    from mmovar.checkpoints.files import write_checkpoint

    output = arguments.output
    check_outputs([output])
    options = (dict(num_frames=arguments.frames) if arguments.frames else {}) | cfg_options(
        arguments
    )
    checkpoint = convert(arguments.checkpoint, arguments.peer, options, arguments.config)
    write_checkpoint(checkpoint, output)
    beta = checkpoint.description.beta
    print(f'Wrote {output}' + ('' if beta is None else f', mixed with CLIP at beta={beta}'))
