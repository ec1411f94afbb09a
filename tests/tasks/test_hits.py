from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmovar.store.index_table import EVERYWHERE, FrameTable, Rows
from mmovar.tasks.search.hits import Query, best_moments, moments


def test_neighbours_merge_over_one_weak_frame_and_slopes_are_no_hits():
    found = list(moments(np.array([0, 0, 3, 8, 0, 9, 0, 0, 0, 5, 0.0])))
    assert found[:2] == [(3, 5, 5), (9, 9, 9)]


@given(st.lists(st.sampled_from([*range(0, 30, 3), -np.inf]), min_size=1, max_size=40))
def test_hits_never_overlap_and_each_holds_its_best_frame(scores):
    found = list(moments(np.array(scores, float)))
    assert [scores[peak] for _, peak, _ in found[:1]] == [max(scores)] * np.isfinite(
        scores
    ).any().item()
    for first, peak, last in found:
        assert scores[peak] == max(own := scores[first : last + 1]) and -np.inf not in own
    for one, other in combinations(found, 2):
        assert one[2] < other[0] or other[2] < one[0]


def test_a_long_match_whose_score_wavers_is_one_hit():
    scores = np.r_[np.zeros(300), 10 + np.random.default_rng(0).normal(0, 1.5, 300)]
    assert next(moments(scores))[::2] == (300, 599)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def add(table, key, vectors):
    positions = np.arange(len(vectors))
    table.add(key, f'{key}.mp4', [Rows(positions, positions + 1, unit(vectors))])


def spans(table, query, top_k, within=None):
    hits = (each.hit for each in best_moments(table, Query(100 * query), top_k, 1, within))
    return [(hit.video, hit.start, hit.end) for hit in hits]


def test_one_long_moment_does_not_hide_the_others(tmp_path):
    table, query = FrameTable(tmp_path), np.eye(8)[0]
    add(table, 0, query + np.random.default_rng(0).normal(0, 0.01, (21_600, 8)))
    add(table, 1, query[None] + np.eye(8)[1])
    assert spans(table, query, 2) == [('0.mp4', 0, 21_600), ('1.mp4', 0, 1)]


@pytest.mark.parametrize('is_partitioned', [False, True])
def test_the_hits_are_those_of_looking_at_every_video(is_partitioned, tmp_path):
    random, table = np.random.default_rng(0), FrameTable(tmp_path)
    videos = unit(random.normal(size=(30, 1, 16)) + 0.3 * random.normal(size=(30, 40, 16)))
    for key, frames in enumerate(videos):
        add(table, key, frames)
    table.tidy(1 if is_partitioned else 10**6)
    query = videos[3, 0]
    worst = np.argsort((videos @ query).max(axis=1))[:3].tolist()
    for within in (None, {worst[0]: EVERYWHERE, worst[1]: (5, 20), worst[2]: (30, 35)}):
        expected = []
        for key, (low, high) in (within or dict.fromkeys(range(30), EVERYWHERE)).items():
            scores = 100 * videos[key, low:high] @ query
            expected += [
                (-scores[peak], f'{key}.mp4', low + a, low + b + 1)
                for a, peak, b in moments(scores)
            ]
        assert spans(table, query, 8, within) == [each[1:] for each in sorted(expected)[:8]]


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
