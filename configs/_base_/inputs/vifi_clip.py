"""SimVA's pipeline with 32 frames, and "a photo of a {name}." for a prompt."""

_base_ = './simva.py'
_base_.train_dataloader.dataset.pipeline[0].num_frames = 32
_base_.test_dataloader.dataset.pipeline[0].num_frames = 32
_base_.test_pipeline[0].num_frames = 32
_base_.train_dataloader.dataset.prompts = 'photo'
_base_.test_dataloader.dataset.prompts = 'photo'
_base_.test_pipeline[-1].prompts = 'photo'
