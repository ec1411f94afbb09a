"""The ``triton`` back end. Importing its modules needs Triton."""
