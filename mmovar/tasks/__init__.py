"""What users do with a model. The commands, the server and the Python API all call these."""
