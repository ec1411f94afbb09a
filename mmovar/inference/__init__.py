"""Using a trained model without its config: predictions, timelines, explanations and export."""
