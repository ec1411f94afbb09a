_base_ = './froster_b2n.py'
train_cfg = dict(total_batch=64, max_epochs=22)
