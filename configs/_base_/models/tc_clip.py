_base_ = './vifi_clip.py'
model = dict(
    backbone=dict(type='mmovar.TCCLIPBackbone'), text_encoder=dict(type='mmovar.TCCLIPTextEncoder')
)
