from statistics import fmean, harmonic_mean

import pytest

from mmovar import config_path
from mmovar.config.packaged import CONFIG_ROOT
from mmovar.errors import InputError
from mmovar.research.reproduction.tables import Column, Figure, load_table

TABLES = {
    (paper, number): load_table(paper, number)
    for paper, numbers in [('simva', (1, 2, 3, 5, 6, 7, 8, 10)), ('mlkd-clip', range(1, 7))]
    for number in numbers
}


@pytest.mark.parametrize(
    ('paper', 'number', 'key', 'figure', 'shots', 'expected'),
    [
        ('simva', 1, 'simva', 'top1', None, dict(hmdb51=62.2, ucf101=86.2, k600=76.5, all=75.0)),
        ('simva', 1, 'simva-wse', 'top1', None, dict(hmdb51=61.8, ucf101=86.0, k600=78.1)),
        ('simva', 2, 'simva', 'top1', 16, dict(hmdb51=70.1, ucf101=94.4, ssv2=15.2)),
        ('simva', 2, 'clip', 'top1', 2, dict(hmdb51=41.9, ucf101=63.6)),
        ('simva', 3, 'simva', 'hm', None, dict(hmdb51=65.3, ucf101=88.2, ssv2=16.5)),
        ('mlkd-clip', 3, 'mlkd-clip', 'hm', None, dict(hmdb51=65.5, ucf101=89.5, ssv2=15.0)),
        ('mlkd-clip', 1, 'clip', 'novel', None, dict(hmdb51=46.8, ucf101=63.6)),
    ],
)
def test_headline_figures(paper, number, key, figure, shots, expected):
    (row,) = TABLES[paper, number].pick([key]).rows
    assert {d: row.published[Column(d, figure, shots)].value for d in expected} == expected


def test_deviations_and_gaps_are_kept():
    (row,) = TABLES['simva', 1].pick(['froster-wse']).rows
    assert row.published[Column('hmdb51', 'top1')] == Figure(54.8, 1.3)
    assert Column('k600', 'top5') not in row.published


def test_derived_figures_follow_from_the_others_or_have_a_note():
    inconsistent = set()
    for name, table in TABLES.items():
        for row in table.rows:
            value = {(c.dataset, c.figure): figure.value for c, figure in row.published.items()}
            for (dataset, figure), printed in value.items():
                if figure == 'hm':
                    derived = harmonic_mean([value[dataset, 'base'], value[dataset, 'novel']])
                elif dataset == 'all':
                    derived = fmean(value[each, 'top1'] for each in table.datasets)
                else:
                    continue
                if abs(derived - printed) > 0.1:
                    assert str(printed) in row.note
                    inconsistent.add((*name, row.key))
    assert inconsistent == {('simva', 1, 'x-clip'), ('simva', 3, 'a5'), ('mlkd-clip', 6, 'aim')}


def test_a_run_has_the_same_published_figures_in_every_table():
    seen, differing = {}, set()
    for name, table in TABLES.items():
        for row in filter(lambda row: row.config, table.rows):
            for column, figure in row.published.items():
                if (
                    seen.setdefault((row.config, row.beta, row.num_frames, column), figure)
                    != figure
                ):
                    differing.add((*name, row.key))
    assert differing == {('mlkd-clip', 2, 'vpt'), ('mlkd-clip', 6, 'aim')}


def test_every_row_has_its_configs_and_every_ablation_a_row():
    used = {
        config_path(row.config.format(dataset=dataset) + '.py')
        for table in TABLES.values()
        for row in table.rows
        for dataset in table.datasets
        if row.config
    }
    assert {path for path in used if '/ablations/' in path} == set(
        map(str, CONFIG_ROOT.glob('*/ablations/*.py'))
    )


def test_picking_takes_any_spelling_and_drops_the_overall_mean():
    table = TABLES['simva', 1].pick(['SimVA_WSE', 'ViFi-CLIP'], ['HMDB-51'])
    assert [row.key for row in table.rows] == ['vifi-clip', 'simva-wse']
    assert table.columns == (Column('hmdb51', 'top1'),)


@pytest.mark.parametrize(
    ('number', 'message'),
    [(4, 'mmovar benchmark'), (9, 'recipes'), (11, '1, 2, 3, 5, 6, 7, 8, 10')],
)
def test_tables_without_accuracies_say_where_to_go(number, message):
    with pytest.raises(InputError, match=message):
        load_table('simva', number)
