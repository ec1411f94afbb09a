"""Table 8: 32 frames."""

_base_ = '../k400_zs.py'
_base_.train_dataloader.dataset.pipeline[0].num_frames = 32
_base_.test_dataloader.dataset.pipeline[0].num_frames = 32
_base_.test_pipeline[0].num_frames = 32
