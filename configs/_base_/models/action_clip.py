_base_ = './fine_tuned_clip.py'
model = dict(text_encoder=dict(train_tokens=True), head=dict(type='mmovar.ActionCLIPHead'))
