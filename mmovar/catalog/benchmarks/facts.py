"""The five benchmarks: their classes, partitions and standard lists."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mmovar.catalog.names import name_key
from mmovar.catalog.prompts.templates import PromptSettings, spell_out, write_prompts
from mmovar.catalog.prompts.vocabulary import Vocabulary
from mmovar.errors import InputError

_SPELLINGS = {
    'k400': ('kinetics400',),
    'k600': ('kinetics600',),
    'hmdb51': ('hmdb',),
    'ucf101': ('ucf',),
    'ssv2': ('sthv2', 'sthsthv2', 'somethingv2', 'somethingsomethingv2'),
}
BENCHMARKS = tuple(_SPELLINGS)
LINEAGES = ('vifi_clip', 'froster')
SHOTS = (2, 4, 8, 16)
DRAWS = (1, 2, 3)
_SWAPPED_PAIRS = {'hmdb51': (('kick', 'kick ball'), ('sword', 'sword exercise'))}
_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class StandardList:
    """One of the field's lists.

    Attributes:
        path: Where it is in its source repository.
        sha256: Its checksum there.
        part: The part of the classes that its labels count through, or None for all.
    """

    path: str
    sha256: str
    part: str | None = None


@dataclass(frozen=True)
class Benchmark:
    """What is known of a benchmark without its videos.

    Attributes:
        name: One of ``BENCHMARKS``.
        title: Its name in prose.
        classes: All class names, in the order of their labels.
        parts: For ``'base'``, ``'novel'`` or a Kinetics-600 split, its positions in ``classes``.
        lists: The standard lists, by names such as ``'split1'`` and ``'few_shot_16'``.
    """

    name: str
    title: str
    classes: tuple[str, ...]
    parts: dict[str, list[int]]
    lists: dict[str, StandardList]

    def list_name(self, subset: str, shots: int = 16, draw: int = 1) -> str:
        """Return the name of the list that holds a subset."""
        names = {name: name for name in self.lists if not name.startswith(('few_', 'base_'))}
        names.setdefault('test', 'split1')
        if self.name == 'k400':
            names['train'] = 'train'
        if 'base' in self.lists:
            names['base_train'] = f'base_train_{draw}'
        if 'few_shot_16' in self.lists:
            names['few_shot'] = f'few_shot_{shots}'
        if subset not in names:
            raise InputError(f'{self.title} has no subset {subset!r}. It has {", ".join(names)}.')
        if subset == 'few_shot' and (shots not in SHOTS or draw != 1):
            raise InputError(
                f'The few-shot lists have 2, 4, 8 or 16 shots and one draw, not {shots=}, {draw=}.'
            )
        if subset == 'base_train' and (shots != 16 or draw not in DRAWS):
            raise InputError(
                f'The base training lists have 16 shots and draws 1 to 3, not {shots=}, {draw=}.'
            )
        return names[subset]

    def protocol_subsets(self, protocol: str) -> tuple[str, ...]:
        """Return the subsets that a protocol tests on."""
        protocols = {
            'zero_shot': ('split1', 'split2', 'split3') if 'split1' in self.lists else ('test',),
            # The few-shot lists hold test videos of splits 2 and 3.
            'few_shot': ('test',),
            'base_to_novel': ('base', 'novel'),
        }
        if protocol not in protocols:
            raise InputError(f'There is no protocol {protocol!r}. Use {", ".join(protocols)}.')
        return protocols[protocol]

    def class_names(self, list_name: str | None = None) -> tuple[str, ...]:
        """Return the classes that a list's labels count through, or else all."""
        part = self.lists[list_name].part if list_name in self.lists and list_name else None
        return tuple(self.classes[label] for label in self.parts[part]) if part else self.classes

    def vocabulary(
        self,
        list_name: str | None = None,
        prompts: PromptSettings = None,
        as_published: str | None = None,
    ) -> Vocabulary:
        """Return the vocabulary of a list, with right names or with those of a lineage."""
        if as_published not in (None, *LINEAGES):
            raise InputError(f'as_published is {as_published!r}. Use None or one of {LINEAGES}.')
        names = self.class_names(list_name)
        if as_published:
            pairs = _SWAPPED_PAIRS.get(self.name, ())
            swaps = dict(pairs) | {second: first for first, second in pairs}
            names = tuple(swaps.get(name, name) for name in names)
        family = 'kinetics' if self.name in ('k400', 'k600') else self.name
        sentences = _FOLDER / 'sentences' / f'{family}.json'
        is_detailed = spell_out(prompts).get('detailed') and sentences.exists()
        defaults = dict(
            descriptions=sentences if is_detailed else _FOLDER / 'descriptions' / sentences.name,
            split_names=as_published != 'vifi_clip',
        )
        return write_prompts(names, prompts, defaults, numbered=self.classes)


@cache
def get_benchmark(name: str) -> Benchmark:
    """Return a benchmark, given its name in any usual spelling."""
    for known, spellings in _SPELLINGS.items():
        if name_key(name) in (known, *spellings):
            facts = json.loads((_FOLDER / 'classes' / f'{known}.json').read_text('utf-8'))
            lists = {key: StandardList(**value) for key, value in facts['lists'].items()}
            return Benchmark(known, facts['title'], tuple(facts['classes']), facts['parts'], lists)
    raise InputError(f'There is no benchmark {name!r}. Use one of {", ".join(BENCHMARKS)}.')
