from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmovar.store.index_table import FrameTable, Match, Rows
from mmovar.tasks.search.hits import best_moments, merge


def hits_of(*videos):
    matches = [
        Match(score, key, position, position + 1)
        for key, scores in enumerate(videos)
        for position, score in enumerate(scores)
    ]
    return merge(matches, dict(enumerate('abc')), 1)


def test_neighbours_merge_over_one_weak_frame_and_slopes_are_no_hits():
    hits = hits_of([0, 0, 3, 8, 0, 9, 0, 0, 0, 5, 0], [6, 0, 0, 0])
    assert [(hit.video, hit.start, hit.end, hit.score) for hit in hits[:3]] == [
        ('a', 3, 6, 9),
        ('b', 0, 1, 6),
        ('a', 9, 10, 5),
    ]


@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=30), min_size=1, max_size=3))
def test_hits_never_overlap_and_each_holds_its_best_frame(videos):
    hits = hits_of(*videos)
    assert hits[0].score == max(map(max, videos))
    for hit in hits:
        assert hit.score == max(videos['abc'.index(hit.video)][int(hit.start) : int(hit.end)])
    for one, other in combinations(hits, 2):
        assert one.video != other.video or one.end <= other.start or other.end <= one.start


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def add(table, key, vectors):
    positions = np.arange(len(vectors))
    table.add(key, f'{key}.mp4', [Rows(positions, positions + 1, unit(vectors))])


def test_one_long_moment_does_not_hide_the_others(tmp_path):
    table, query = FrameTable(tmp_path), np.eye(8)[0]
    add(table, 0, np.tile(query, (500, 1)))
    add(table, 1, query[None] + np.eye(8)[1])
    hits = best_moments(table, query, 2, 1)
    assert [(hit.video, hit.start, hit.end) for hit in hits] == [('0.mp4', 0, 500), ('1.mp4', 0, 1)]


def test_vectors_of_a_width_that_partitions_refuse_are_searched_exactly(tmp_path):
    table, frames = FrameTable(tmp_path), unit(np.random.default_rng(0).normal(size=(300, 20)))
    add(table, 0, frames)
    table.tidy(fewest_to_partition=1)
    matches, _ = table.nearest(frames[0], 10)
    assert [match.position for match in matches] == list(np.argsort(-frames @ frames[0])[:10])


def test_partitions_find_what_numpy_does_also_after_changes(tmp_path):
    random, table = np.random.default_rng(0), FrameTable(tmp_path)
    scenes = unit(random.normal(size=(31, 1, 32)) + 0.2 * random.normal(size=(31, 100, 32)))
    for key in range(30):
        add(table, key, scenes[key])
    table.tidy(fewest_to_partition=1)
    assert any(tmp_path.glob('frames.lance/_indices/*'))
    add(table, 30, scenes[30])
    table.remove([0])
    for query in scenes[[0, 7, 30], 0]:
        matches, _ = table.nearest(query, 100)
        exact = np.sort((scenes[1:] @ query).ravel())[::-1]
        np.testing.assert_allclose([match.score for match in matches[:10]], exact[:10], atol=2e-3)
