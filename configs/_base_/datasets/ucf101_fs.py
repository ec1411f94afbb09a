data_root = 'data'
train_data = dict(
    type='mmovar.BenchmarkDataset',
    benchmark='ucf101',
    data_root='data/ucf101',
    subset='few_shot',
    shots=16,
)
benchmarks = dict(ucf101=dict(protocol='few_shot', data_root='data/ucf101'))
