"""FROSTER's pipeline with Open-VCLIP's 28 prompts for each class."""

_base_ = './froster.py'
_base_.train_dataloader.dataset.prompts = 'open_vclip'
_base_.test_dataloader.dataset.prompts = 'open_vclip'
_base_.test_pipeline[-1].prompts = 'open_vclip'
