"""ViFi-CLIP's test pipeline with bare names for prompts."""

_base_ = './vifi_clip.py'
_base_.test_dataloader.dataset.prompts = 'name'
_base_.test_pipeline[-1].prompts = 'name'
train_dataloader = None
