_base_ = './fine_tuned_clip.py'
model = dict(head=dict(type='mmovar.BagHead'))
