_base_ = './fine_tuned_clip.py'
model = dict(
    neck=dict(type='mmovar.SimilarityVolumeNeck', channels=64, depth=2),
    # The paper doesn't say which scores predict. On real clips, the volume's alone fail.
    head=dict(type='mmovar.VolumeHead', predict_with='sum'),
)
