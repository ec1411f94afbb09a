"""What a config costs: its size, arithmetic, speed and memory, part by part."""
