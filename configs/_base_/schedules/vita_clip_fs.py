"""The source has no such recipe. This has its optimizer, and ViFi-CLIP's batch and epochs."""

_base_ = './vita_clip_zs.py'
train_cfg = dict(total_batch=64, max_epochs=50)
