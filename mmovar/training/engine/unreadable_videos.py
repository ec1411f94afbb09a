"""Account for the videos that training had to replace."""

import logging
from collections.abc import Sequence

from mmengine.logging import MessageHub, print_log

from mmovar.errors import TrainingError

# The share is taken of at least this many, so that one early failure doesn't stop a run.
_FEWEST_VISITS = 200


class UnreadableVideos:
    """Name each unreadable video once, count the replacements, and stop past a share of them."""

    def __init__(self, max_share: float) -> None:
        self.max_share = max_share
        self.causes: dict[str, str] = {}
        self.visits = 0
        self.replacements = 0

    def record(self, visits: int, failures: Sequence[tuple[str, str]]) -> None:
        """Add an iteration's clips, and the path and cause of each video that was replaced."""
        self.visits += visits + len(failures)
        self.replacements += len(failures)
        for path, cause in failures:
            if path not in self.causes:
                self.causes[path] = cause
                print_log(f'Replaced the unreadable {path}: {cause}', 'current', logging.WARNING)
        if self.causes:
            MessageHub.get_current_instance().update_scalar(
                'train/replaced_videos', self.replacements
            )
        if self.replacements > self.max_share * max(self.visits, _FEWEST_VISITS):
            raise TrainingError(
                f'{self.replacements} of the {self.visits} videos drawn were unreadable, which is '
                f'more than {self.max_share:.0%}. The log names them. Mend them, or raise '
                'train_cfg.max_unreadable_share, and continue with --resume.'
            )
