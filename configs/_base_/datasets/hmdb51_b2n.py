data_root = 'data'
train_data = dict(
    type='mmovar.BenchmarkDataset',
    benchmark='hmdb51',
    data_root='data/hmdb51',
    subset='base_train',
    draw=1,
)
benchmarks = dict(hmdb51=dict(protocol='base_to_novel', data_root='data/hmdb51'))
