"""Our recognizer with MMAction2's ``VideoDataset``, decord pipeline and ``AccMetric``."""

_base_ = ['../_base_/models/simva.py', '../_base_/stock_k400.py']
model = dict(neck=dict(sampler=dict(type='mmovar.TopClassSampler', budget=100)))

# A stock data set has only numbers for labels. `classes` may also be a list or a label file.
vocabulary = dict(type='mmovar.AttachVocabulary', classes='k400', prompts='described')
train_dataloader = dict(dataset=dict(pipeline=[*_base_.train_pipeline, vocabulary]))
test_pipeline = [*_base_.test_pipeline, vocabulary]
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
