"""X-CLIP's message between frames (Ni et al., 2022)."""

from torch import Tensor, nn


class FrameMessage(nn.Module):
    """Make a token of each frame's class token, after it has attended to the other frames'."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.fc = nn.Linear(width, width)
        self.ln = nn.LayerNorm(width)
        self.attn = nn.MultiheadAttention(width, heads, batch_first=True)

    def forward(self, class_tokens: Tensor) -> Tensor:
        """Map ``[B, T, C]`` to the same shape."""
        messages = self.fc(class_tokens)
        normed = self.ln(messages)
        return messages + self.attn(normed, normed, normed, need_weights=False)[0]
