"""Machine learning on arrays and tensors: encoders, feature extractors, matchers and metrics."""
