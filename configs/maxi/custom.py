"""MAXI on your own footage and list of names, with no labels. See docs/methods/maxi.md."""

_base_ = ['../_base_/models/maxi.py', '../_base_/inputs/maxi.py', '../_base_/schedules/maxi_zs.py']
from mmovar.config.composing import restate

data_root = 'data/custom'

# The benchmarks crop the centre, where your own actions needn't be.
restate(_base_, only=dict(type='CenterCrop'), type='mmovar.Letterbox')
restate(_base_, only=dict(type='mmovar.MultiScaleCrop'), letterbox=True)

videos = dict(
    type='mmovar.OpenVocabDataset', classes=f'{data_root}/classes.txt', prompts='photo_of'
)
train_dataloader = dict(dataset=dict(videos, data_root=f'{data_root}/footage', labelled=False))
test_dataloader = dict(dataset=dict(videos, data_root=f'{data_root}/test', test_mode=True))
restate(_base_, classes=videos['classes'], prompts=videos['prompts'])
del videos

train_cfg = dict(total_batch=64)
