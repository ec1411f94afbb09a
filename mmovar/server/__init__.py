"""One page and an HTTP API, over the functions that the commands use. See docs/serve.md."""
