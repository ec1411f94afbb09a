data_root = 'data'
train_data = dict(
    type='mmovar.BenchmarkDataset',
    benchmark='hmdb51',
    data_root='data/hmdb51',
    subset='few_shot',
    shots=16,
)
benchmarks = dict(hmdb51=dict(protocol='few_shot', data_root='data/hmdb51'))
