"""Deal groups of videos to the sides of a split, so that each class keeps the wanted shares."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mmovar.catalog.names import some

# A side may hold this much more or less of all the videos than was asked, without a note.
_TOLERANCE = 0.1


class Video(NamedTuple):
    """A path below the root, and its class."""

    file: str
    name: str


Sides = dict[str, list[Video]]


def divide(groups: Sequence[list[Video]], shares: Mapping[str, float]) -> Sides:
    """Deal the groups in their order. If large ones spoil that, deal those first."""
    sides = _deal(groups, shares, fill_first=True)
    if not (shortfalls(sides, shares) or _untrained(sides)):
        return sides
    by_size = _deal(sorted(groups, key=len, reverse=True), shares, fill_first=False)
    return min(sides, by_size, key=lambda each: _distance(each, shares))


def shortfalls(sides: Sides, shares: Mapping[str, float]) -> list[str]:
    """Say where the sides are far from their shares."""
    totals = _sizes(*sides.values())
    notes = [
        f'{side}.txt has {held:.0%} of the videos, where {shares[side]:.0%} were asked for.'
        for side, members in sides.items()
        if abs((held := len(members) / totals.total()) - shares[side]) > _TOLERANCE
    ]
    training = _sizes(sides['train'])
    halves = {name: int(shares['train'] * total / 2) for name, total in sorted(totals.items())}
    if starved := [name for name, half in halves.items() if training[name] < half]:
        notes.append(f'train.txt has less than half its share of {some(starved)}.')
    return notes


def _deal(groups: Sequence[list[Video]], shares: Mapping[str, float], fill_first: bool) -> Sides:
    """Give each group to the side that most lacks its classes.

    A side with no video of a class comes first, so that three videos fill three sides. Without
    ``fill_first``, it waits for the last groups of that class.
    """
    sides: Sides = {side: [] for side in ('train', 'test', 'val') if side in shares}
    held = {side: Counter[str]() for side in sides}
    totals = _sizes(*groups)
    groups_left = Counter(name for group in groups for name in _sizes(group))

    def is_urgent(name: str) -> bool:
        return fill_first or groups_left[name] <= sum(not each[name] for each in held.values())

    def need(side: str, counts: Counter[str]) -> tuple[int, float]:
        lacking = sum(not held[side][name] and is_urgent(name) for name in counts)
        # How much the squared distance from the wanted shares would fall.
        gain = sum(
            count * (shares[side] * totals[name] - held[side][name]) / totals[name] ** 2
            for name, count in sorted(counts.items())
        )
        return lacking, round(gain, 12)

    for group in groups:
        counts = _sizes(group)
        needs = {side: need(side, counts) for side in sides}
        side = max(needs, key=needs.__getitem__)
        sides[side] += group
        held[side].update(counts)
        groups_left.subtract(counts.keys())
    return {side: sides[side] for side in shares}


def _distance(sides: Sides, shares: Mapping[str, float]) -> tuple[float, ...]:
    """Count the empty sides and the missing classes, and then measure the shares."""
    totals, held = _sizes(*sides.values()), {side: _sizes(each) for side, each in sides.items()}
    pairs = [(held[side][name] / totals[name], shares[side]) for side in sides for name in totals]
    squares = round(sum((share - wanted) ** 2 for share, wanted in pairs), 9)
    empty, missing = sum(not each for each in sides.values()), sum(not share for share, _ in pairs)
    return empty, _untrained(sides), missing, squares


def _untrained(sides: Sides) -> int:
    return len(_sizes(*sides.values())) - len(_sizes(sides['train']))


def _sizes(*lists: list[Video]) -> Counter[str]:
    return Counter(video.name for videos in lists for video in videos)
