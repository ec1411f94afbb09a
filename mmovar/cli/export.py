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
    kinds, has_labels = set(outputs.values()), bool(arguments.labels or arguments.labels_file)
    if (has_labels and not kinds & {'.onnx', '.npy'}) or ('.npy' in kinds and not has_labels):
        raise InputError(
            'Labels go into a standalone .onnx, or into a file of their own. Give --labels '
            'together with -o FILE.onnx or -o FILE.npy, or neither.'
        )
    labels = options.labels_of(arguments) if has_labels else None
    with results_stream():
        from mmovar.models.heads import AdaptedHead
        from mmovar.tasks.export import files, standalone

        model = options.predictor_of(arguments, device='cpu')
        is_adapted = isinstance(model.recognizer.head, AdaptedHead)
        holds_labels = (has_labels or is_adapted) and '.npy' not in kinds
        is_standalone = '.onnx' in kinds and bool(holds_labels or model.detector)
        graphs = [path for path, kind in outputs.items() if kind == '.onnx']
        check_outputs([] if is_standalone else list(map(files.settings_path, graphs)))
        # Labels can still be at fault, and nothing should be written before that is known.
        if has_labels or is_standalone:
            text = model.embed(labels, arguments.descriptions)
        # Only ONNX can still be refused. Files written before it would block the next try.
        for path, kind in sorted(outputs.items(), key=lambda output: output[1] != '.onnx'):
            if kind == '.onnx' and is_standalone:
                standalone.write_standalone(model, text, path)
            elif kind == '.onnx':
                files.write_onnx(model, path)
                note(f'Wrote {files.settings_path(path)}')
            elif kind == '.npy':
                files.write_embeddings(text.embeddings.numpy(), path)
            else:
                files.write_slim(model, path)
            note(f'Wrote {path}')
