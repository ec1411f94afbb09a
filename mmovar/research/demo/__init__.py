"""A toy data set and a miniature CLIP, which run the real pipeline in minutes on a CPU."""
