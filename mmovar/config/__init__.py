"""How mmovar plugs into OpenMMLab: loading and checking configs, and repairs upstream."""
