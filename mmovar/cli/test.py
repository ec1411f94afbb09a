"""Test a model, and write results.json."""

import argparse

from mmovar.cli.options import add_run_arguments, run_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument(
        'checkpoint',
        nargs='*',
        help="a checkpoint, several to average, or a run's folder for what its recipe tests; "
        'none for frozen CLIP',
    )
    parser.add_argument('--dump', metavar='FILE.pkl', help="write each video's prediction")
    parser.add_argument(
        '--beta', type=float, help='mix the encoders with CLIP, keeping this fine-tuned share'
    )
    parser.add_argument(
        '--other-settings',
        action='store_true',
        help="allow frames, crops or prompts that aren't the checkpoint's own",
    )


def run(arguments: argparse.Namespace) -> None:
    from mmovar.training.testing import run_test

    config = run_config(arguments)
    if arguments.beta is not None:
        config.merge_from_dict({'test_weights.beta': arguments.beta})
    if arguments.amp:
        config.merge_from_dict({'test_cfg.fp16': True})
    run_test(config, arguments.checkpoint, arguments.dump, arguments.other_settings)
