from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmovar.errors import InputError
from mmovar.training.engine import SeededSampler, StepBatchSampler


class Videos(SimpleNamespace):
    vocabulary_of = None

    def __len__(self):
        return len(self.labels)


def sampler(size=20, seed=0, epoch=0, rank=0, ranks=1):
    made = SeededSampler(Videos(labels=[0] * size), seed)
    made.rank, made.world_size = rank, ranks
    made.set_epoch(epoch)
    return made


@given(st.integers(1, 60), st.integers(1, 20), st.integers(1, 6), st.integers(1, 7))
def test_a_step_has_the_same_clips_and_weights_on_any_ranks(size, total, batch_size, ranks):
    alone = list(StepBatchSampler(sampler(size), total, total))
    shared = [
        StepBatchSampler(sampler(size, rank=rank, ranks=ranks), batch_size, total)
        for rank in range(ranks)
    ]
    rounds, dealt = shared[0].accumulation, [list(each) for each in shared]
    assert {len(batches) for batches in dealt} == {len(alone) * rounds} == {len(shared[0])}
    for step, expected in enumerate(alone):
        weights = Counter()
        for batches in dealt:
            for batch in batches[step * rounds : (step + 1) * rounds]:
                assert 1 <= len(batch) <= batch_size
                for draw in batch:
                    # A loss is a batch's mean, and DDP and accumulation take means of those.
                    weights[draw[:3]] += draw.loss_weight / (len(batch) * rounds * ranks)
        assert weights == pytest.approx({draw[:3]: 1 / total for draw in expected})


def test_seeds_repeat_and_differ_between_runs_epochs_and_ranks():
    assert list(sampler()) == list(sampler())
    assert sorted(draw.video for draw in sampler()) == list(range(20))
    runs = [sampler(seed=1), sampler(epoch=1), sampler(ranks=2), sampler(rank=1, ranks=2)]
    seeds = [draw.seed for run in runs for draw in run]
    assert len(set(seeds)) == len(seeds) == 60


def test_an_epoch_can_start_at_an_offset():
    batches = StepBatchSampler(sampler(), batch_size=2, total_batch=4)
    whole = list(batches)
    batches.skipped_steps = 3
    assert list(batches) == whole[6:]


def test_balancing_repeats_the_videos_of_small_classes_evenly():
    labels = [2] * 20 + [0] * 2 + [5] * 8
    visits = Counter(draw.video for draw in SeededSampler(Videos(labels=labels), 0, balanced=True))
    assert Counter(labels[video] for video in visits.elements()) == {0: 10, 2: 10, 5: 10}
    assert visits[20] == visits[21] == 5


def test_a_stock_data_set_is_refused():
    with pytest.raises(InputError, match='DefaultSampler'):
        SeededSampler([1, 2], 0)
