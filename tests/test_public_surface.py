"""What each release made public, as recorded in ``samples/public_surface_N.json``, is still there.

A signature is a list of argument names, with a star before those that are only keywords.
"""

import argparse
import inspect
import json
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest

from mmovar import config_path, registry

RELEASES = sorted((Path(__file__).parent / 'samples').glob('public_surface_*.json'))


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text())


def assert_takes(function, arguments, name):
    if not arguments:
        return
    parameters = inspect.signature(function).parameters
    positional = [n for n, p in parameters.items() if p.kind is not p.KEYWORD_ONLY and n != 'self']
    then = [argument for argument in arguments if not argument.startswith('*')]
    assert positional[: len(then)] == then, name
    assert {argument.lstrip('*') for argument in arguments} <= parameters.keys(), name


def test_python_names_keep_their_arguments(released):
    for name, arguments in released['names'].items():
        module, path = name.split(':')
        assert_takes(reduce(getattr, path.split('.'), import_module(module)), arguments, name)


def test_registered_names_keep_their_arguments(released):
    for name, arguments in released['registered'].items():
        kind, part = name.split(':')
        assert_takes(found := getattr(registry, kind).get(part), arguments, name)
        assert found.__module__.startswith('mmovar.'), name


def test_commands_keep_their_flags(released):
    for command, flags in released['commands'].items():
        parser = argparse.ArgumentParser()
        import_module(f'mmovar.cli.{command.replace("-", "_")}').add_arguments(parser)
        assert set(flags) <= parser._option_string_actions.keys(), command


def test_configs_keep_their_paths(released):
    for name in released['configs']:
        assert Path(config_path(name)).is_file()
