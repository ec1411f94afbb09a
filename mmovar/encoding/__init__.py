"""From a source to features and scores: the model, the choice of frames, and the runtimes."""
