"""Turn another project's released checkpoint into one of mmovar's."""

import argparse
from pathlib import Path

from mmovar.cli.options import add_cfg_options, add_output, cfg_options
from mmovar.store.atomic import check_outputs

PEERS = ('vifi_clip', 'froster', 'open_vclip', 'x_clip', 'action_clip', 'tc_clip', 'bdc_clip')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('peer', choices=PEERS)
    parser.add_argument('checkpoint', type=Path, help="the peer's file")
    add_output(parser)
    add_cfg_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from mmovar.checkpoints.conversion import convert
    from mmovar.checkpoints.files import write_checkpoint

    output = arguments.output
    check_outputs([output])
    write_checkpoint(convert(arguments.checkpoint, arguments.peer, cfg_options(arguments)), output)
    print(f'Wrote {output}')
