"""The methods that have a ``demo.py`` config, in the order of the demo's table."""

TITLES = {
    'clip': 'Frozen CLIP',
    'vifi_clip': 'ViFi-CLIP',
    'open_vclip': 'Open-VCLIP',
    'froster': 'FROSTER',
    'st_adapter': 'ST-Adapter',
    'aim': 'AIM',
    'a5': 'A5',
    'vita_clip': 'Vita-CLIP',
    'maxi': 'MAXI',
    'action_clip': 'ActionCLIP',
    'ost': 'OST',
    'x_clip': 'X-CLIP',
    'tc_clip': 'TC-CLIP',
    'bdc_clip': 'BDC-CLIP',
    'mlkd_clip': 'MLKD-CLIP',
    'simva': 'SimVA',
    'simva_mlkd': 'SimVA with MLKD',
    'simva_residual': 'simva_residual',
}
DEFAULT_METHODS = ('clip', 'vifi_clip', 'mlkd_clip', 'simva')
