"""The standard data sets: their classes, partitions and descriptions."""
