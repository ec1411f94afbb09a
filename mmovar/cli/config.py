"""Print a config with its bases, options and shortcuts resolved, as a file for any tool."""

import argparse
import ast

from mmovar.cli.options import add_config_arguments, config_options
from mmovar.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from mmovar.config.loading import load_config

    config = load_config(arguments.config, config_options(arguments))
    for key, value in config.to_dict().items():
        try:
            ast.literal_eval(repr(value))
        except (ValueError, SyntaxError) as error:
            raise InputError(
                f"{key} holds an object that a flat config can't. Name parts by their registered "
                'names, and give paths as strings.'
            ) from error
    print(config.pretty_text, end='')
