"""FROSTER's pipeline with bare names for prompts."""

_base_ = './froster.py'
_base_.train_dataloader.dataset.prompts = 'name'
_base_.test_dataloader.dataset.prompts = 'name'
_base_.test_pipeline[-1].prompts = 'name'
