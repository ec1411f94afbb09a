data_root = 'data'
train_data = dict(
    type='mmovar.BenchmarkDataset',
    benchmark='ssv2',
    data_root='data/ssv2',
    subset='few_shot',
    shots=16,
)
benchmarks = dict(ssv2=dict(protocol='few_shot', data_root='data/ssv2'))
tells_left_from_right = True  # So no clip is flipped.
