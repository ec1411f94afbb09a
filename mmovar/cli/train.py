"""Train a model."""

import argparse

from mmovar.cli.options import add_run_arguments, run_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument(
        '--resume',
        nargs='?',
        const='auto',
        metavar='CHECKPOINT',
        help="continue from a checkpoint; by default, from the work directory's latest",
    )
    parser.add_argument('--no-validate', action='store_true', help='skip validation')
    parser.add_argument(
        '--deterministic', action='store_true', help='use only deterministic GPU kernels'
    )


def run(arguments: argparse.Namespace) -> None:
    from mmovar.training.training import train, use_mixed_precision

    config = run_config(arguments)
    if arguments.no_validate:
        config.val_cfg = config.val_dataloader = config.val_evaluator = None
    if arguments.deterministic:
        config.merge_from_dict({'randomness.deterministic': True})
    if arguments.amp and config.get('optim_wrapper'):
        use_mixed_precision(config)
    train(config, arguments.resume)
