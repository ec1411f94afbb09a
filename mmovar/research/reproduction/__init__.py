"""Run what a paper's table needs, and set our figures beside it. Nothing here needs PyTorch."""
