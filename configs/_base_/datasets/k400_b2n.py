data_root = 'data'
train_data = dict(
    type='mmovar.BenchmarkDataset',
    benchmark='k400',
    data_root='data/k400',
    subset='base_train',
    draw=1,
)
benchmarks = dict(k400=dict(protocol='base_to_novel', data_root='data/k400'))
