"""Turn what a model was fitted on into a query."""

import numpy as np
import torch

from mmovar.encoding.model import Model
from mmovar.models import VideoFeatures
from mmovar.models.heads import AdaptedHead
from mmovar.tasks.search.hits import Query

_WINDOW, _WINDOWS_AT_ONCE = 2.0, 4096


@torch.inference_mode()
def by_fit(model: Model, words: str, period: float) -> Query | None:
    """Score frames with their neighbours, if the model was fitted on these words."""
    head, frames = model.recognizer.head, model.preprocessor.num_frames
    if not isinstance(head, AdaptedHead):
        return None
    text = model.embed([words])  # It says so if they are no class.
    if (threshold := model.threshold_of(words)) is None:
        return None
    if model.detector:
        offsets = np.floor(np.arange(1 - frames, 1) * model.detector.window / frames / period)
    else:
        reach = max((model.preprocessor.seconds or _WINDOW) / period / 2, 1)
        offsets = np.linspace(-reach, reach, max(frames, 2)).round()

    @torch.inference_mode()
    def fit(vectors: np.ndarray) -> np.ndarray:
        rows = np.clip(np.arange(len(vectors))[:, None] + offsets.astype(int), 0, len(vectors) - 1)
        odds = []
        for some in np.array_split(rows, len(rows) // _WINDOWS_AT_ONCE + 1):
            windows = torch.from_numpy(vectors[some]).transpose(1, 2).flatten(0, 1)
            odds.append(model.own_odds(VideoFeatures(windows.to(model.device)), text).cpu())
        return torch.cat(odds).double().view(len(vectors), -1).numpy()

    # What a change leads to is what its frames look like.
    look, change = head.weight[(head.anchors @ text.embeddings[0]).argmax()].chunk(2)
    weight = text.logit_scale / 2 * text.embeddings[0] + look + change * bool(model.detector)
    return Query(weight.float().cpu().numpy(), fit=fit, threshold=threshold)
