"""The kinds of file that the tasks' results can be saved as. The commands need no PyTorch."""

PICTURE = ('.png', '.jpg', '.svg', '.pdf')
TIMELINE = ('.json', '.csv', '.vtt', *PICTURE)
EXPLANATION = (*PICTURE, '.mp4')
CHECKPOINT = ('.pth', '.safetensors')
