_base_ = './vifi_clip.py'
model = dict(
    backbone=dict(type='mmovar.XCLIPBackbone'),
    text_encoder=dict(type='mmovar.XCLIPTextEncoder', heads=None),
    head=dict(type='mmovar.FusionHead', num_frames=32, heads=None),
)
