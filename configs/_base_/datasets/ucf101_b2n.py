data_root = 'data'
train_data = dict(
    type='mmovar.BenchmarkDataset',
    benchmark='ucf101',
    data_root='data/ucf101',
    subset='base_train',
    draw=1,
)
benchmarks = dict(ucf101=dict(protocol='base_to_novel', data_root='data/ucf101'))
