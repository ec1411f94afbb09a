"""The steps from labels and pixels to probabilities, on one device."""

from collections.abc import Sequence

import torch
from torch import Tensor

from mmovar.catalog.lists.classes import ClassSource
from mmovar.errors import InputError, WeightsError
from mmovar.inference.labels import Descriptions, vocabulary_for
from mmovar.inference.loading import LoadedModel
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.models.necks import AdaptiveShortlist, SimilarityVolumeNeck


class Scorer:
    """What predictions, timelines and explanations share. The arguments are ``Predictor``'s."""

    def __init__(
        self, model: LoadedModel, device: str | None = None, shortlist: float | None = None
    ) -> None:
        self.recognizer = model.recognizer.to(pick_device(device))
        self.clips = model.clips
        self._prompts = model.prompts
        if shortlist is not None:
            if not 0 < shortlist <= 1:
                raise InputError(f'The shortlist is {shortlist}. Give a share, such as 0.99.')
            self.volume_neck('A shortlist').shortlist = AdaptiveShortlist(shortlist)

    def volume_neck(self, purpose: str) -> SimilarityVolumeNeck:
        """Return SimVA's neck, or say that ``purpose`` needs one."""
        if not isinstance(self.recognizer.neck, SimilarityVolumeNeck):
            raise InputError(
                f"{purpose} needs SimVA's similarity volume, and this model has none. "
                'Give a SimVA checkpoint.'
            )
        return self.recognizer.neck

    @torch.inference_mode()
    def embed(
        self, labels: ClassSource, descriptions: Descriptions = None
    ) -> tuple[tuple[str, ...], TextFeatures]:
        """Return the labels as they were given, and their embeddings."""
        vocabulary = vocabulary_for(labels, self._prompts, descriptions)
        return vocabulary.names, self.recognizer.text_encoder(vocabulary)

    @torch.inference_mode()
    def encode(self, videos: Sequence[Tensor]) -> VideoFeatures:
        """Encode videos of uint8 ``[views, 3, T, height, width]``, one clip for each view."""
        batch = self.recognizer.data_preprocessor(dict(inputs=list(videos), data_samples=None))
        return self.recognizer.extract_feat(batch['inputs'])

    @torch.inference_mode()
    def probabilities(self, features: VideoFeatures, text: TextFeatures, videos: int) -> Tensor:
        """Return the mean of each video's views' probabilities, ``[videos, K]`` on the CPU."""
        logits = self.recognizer.score(features, text)
        if not logits.isfinite().all():
            raise WeightsError("The model's scores are not finite. Use another checkpoint.")
        return logits.double().softmax(dim=1).unflatten(0, (videos, -1)).mean(dim=1).cpu()


def pick_device(name: str | None) -> torch.device:
    if name is None:
        return torch.device('cuda' if torch.cuda.is_available() else 'cpu')
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
    except Exception as error:  # Each missing back end raises its own kind.
        raise InputError(
            f"PyTorch can't compute on the device {name!r} here. Use cpu, or a GPU such as cuda:0."
        ) from error
    return probe.device
