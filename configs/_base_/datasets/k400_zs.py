data_root = 'data'
train_data = dict(
    type='mmovar.BenchmarkDataset', benchmark='k400', data_root='data/k400', subset='train'
)
benchmarks = dict(
    hmdb51=dict(protocol='zero_shot', data_root='data/hmdb51'),
    ucf101=dict(protocol='zero_shot', data_root='data/ucf101'),
    k600=dict(protocol='zero_shot', data_root='data/k600'),
)
