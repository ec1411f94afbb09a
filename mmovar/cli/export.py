"""Write a model as a slim checkpoint or as ONNX, or labels as the ONNX model's input."""

import argparse

from mmovar.cli import model_options as options
from mmovar.cli.options import add_outputs
from mmovar.cli.terminal import note, results_stream
from mmovar.errors import InputError
from mmovar.store.atomic import check_outputs

_SUFFIXES = ('.safetensors', '.onnx', '.npy')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser, runs=False)
    options.add_labels(parser)
    add_outputs(parser, _SUFFIXES)


def run(arguments: argparse.Namespace) -> None:
    outputs = {path: path.suffix.lower() for path in arguments.output}
    check_outputs(arguments.output, _SUFFIXES)
    has_labels = bool(arguments.labels or arguments.labels_file)
    if has_labels != ('.npy' in outputs.values()):
        raise InputError(
            'An exported model holds no labels: they go in a file of their own. Give --labels '
            'together with -o FILE.npy, or neither.'
        )
    labels = options.labels_of(arguments) if has_labels else None
    with results_stream():
        from mmovar.tasks import export

        check_outputs(
            [export.settings_path(path) for path, kind in outputs.items() if kind == '.onnx']
        )
        model = options.predictor_of(arguments, device='cpu')
        # Labels can still be at fault, and nothing should be written before that is known.
        if has_labels:
            embeddings = model.embed_labels(labels, descriptions=arguments.descriptions)
        # Only ONNX can still be refused. Files written before it would block the next try.
        for path, kind in sorted(outputs.items(), key=lambda output: output[1] != '.onnx'):
            if kind == '.onnx':
                export.write_onnx(model, path)
                note(f'Wrote {export.settings_path(path)}')
            elif kind == '.npy':
                export.write_embeddings(embeddings, path)
            else:
                export.write_slim(model, path)
            note(f'Wrote {path}')
