"""What a training sampler asks a data set for."""

from typing import NamedTuple


class Draw(NamedTuple):
    """One visit to one video. All of training's random choices come from these seeds.

    Attributes:
        video: The video's index in its data set.
        seed: For choices about this clip: frames, crops, sampled classes.
        step_seed: For choices that a whole optimizer step shares, such as a prompt template.
        loss_weight: Scales the loss of the clip's batch, where a step divides unevenly.
    """

    video: int
    seed: int
    step_seed: int = 0
    loss_weight: float = 1.0
