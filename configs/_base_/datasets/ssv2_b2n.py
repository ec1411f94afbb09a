data_root = 'data'
train_data = dict(
    type='mmovar.BenchmarkDataset',
    benchmark='ssv2',
    data_root='data/ssv2',
    subset='base_train',
    draw=1,
)
benchmarks = dict(ssv2=dict(protocol='base_to_novel', data_root='data/ssv2'))
tells_left_from_right = True  # So no clip is flipped.
