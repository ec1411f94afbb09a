"""Stand-ins for a machine with an NVIDIA GPU."""

import torch

from mmovar.ops.gpu import availability as gpus

CUDA_13 = ('sm_75', 'sm_80', 'sm_86', 'sm_90', 'sm_100', 'sm_120', 'compute_120')


def pretend(
    patch,
    folder,
    vendor='0x10de',
    built='13.0',
    driver=(13, 0),
    visible=None,
    cards=(),
    targets=CUDA_13,
):
    """Put a card on the bus. ``cards`` are the capabilities of those that PyTorch sees."""

    def fail_to_start():
        raise RuntimeError('No CUDA GPUs are available')

    slot = folder / 'pci/0000:01:00.0'
    slot.mkdir(parents=True)
    (slot / 'vendor').write_text(f'{vendor}\n')
    (slot / 'class').write_text('0x030200\n')
    patch.setattr(gpus, '_PCI', slot.parent)
    patch.setattr(gpus, '_DEVICES', folder)
    patch.setattr(gpus, '_drivers_cuda_version', lambda: driver)
    patch.setattr(torch.version, 'cuda', built)
    patch.setattr(torch.cuda, 'init', fail_to_start)
    patch.setattr(torch.cuda, 'is_available', lambda: bool(cards))
    patch.setattr(torch.cuda, 'device_count', lambda: len(cards))
    patch.setattr(torch.cuda, 'get_device_capability', lambda index: cards[index])
    patch.setattr(torch.cuda, 'get_device_name', lambda index: 'Card')
    patch.setattr(torch.cuda, 'get_arch_list', lambda: list(targets))
    patch.delenv('CUDA_VISIBLE_DEVICES', raising=False)
    if visible is not None:
        patch.setenv('CUDA_VISIBLE_DEVICES', visible)
