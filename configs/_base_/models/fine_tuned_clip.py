"""What every method starts from: OpenAI's ViT-B/16, frame by frame, with both encoders trained."""

model = dict(
    type='mmovar.OpenVocabRecognizer',
    clip=dict(architecture='ViT-B-16-quickgelu', weights='openai'),
    backbone=dict(type='mmovar.CLIPBackbone'),
    text_encoder=dict(type='mmovar.CLIPTextEncoder'),
    head=dict(type='mmovar.CosineHead'),
)
