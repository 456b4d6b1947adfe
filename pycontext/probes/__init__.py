"""Questions put to a model, and their scores."""
