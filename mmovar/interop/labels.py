"""Make a label file the vocabulary, for tools that name each score by a line of that file."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from mmovar.catalog.lists.classes import read_classes
from mmovar.catalog.names import name_key
from mmovar.catalog.prompts.templates import prompts_for_labels
from mmovar.errors import InputError

_ATTACH = 'mmovar.AttachVocabulary'


def vocabulary_step(config: Any, label_file: str | Path | None) -> dict[str, Any]:
    """Return the pipeline's last step: the config's own, or one for the file's classes."""
    dataset = (config.get('test_dataloader') or {}).get('dataset') or {}
    steps = [*dataset.get('pipeline', ()), *config.get('test_pipeline', ())]
    own = next(filter(is_vocabulary, steps[::-1]), None)
    if label_file is None:
        if own is None:
            raise InputError(f'Give a label_file, or end test_pipeline with {_ATTACH}.')
        return own
    names = _classes_by_line(Path(label_file))
    with suppress(InputError):  # The config's classes may be those of data that isn't here.
        if own and [*map(name_key, read_classes(own['classes']).names)] == [*map(name_key, names)]:
            return own  # They keep their descriptions.
    prompts = prompts_for_labels((own or dataset).get('prompts'), None, come_described=False)
    return dict(type=_ATTACH, classes=names, prompts=prompts)


def is_vocabulary(step: Any) -> bool:
    return 'AttachVocabulary' in str(step['type'])


def _classes_by_line(file: Path) -> list[str]:
    names = read_classes(file).names
    lines = file.read_text('utf-8', errors='replace').splitlines()
    for number, name in enumerate(names):
        if number >= len(lines) or name_key(name) not in name_key(lines[number]):
            raise InputError(
                f'{file}: MMAction2 would call the class {name!r} by line {number + 1}. Write one '
                'name on each line, in their order and in UTF-8, with no title or empty line.'
            )
    return list(names)
