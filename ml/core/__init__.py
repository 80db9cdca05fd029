"""Pair arrays, sparse kernels, top-k search and metrics, shared by the encoders, feature extractors and matchers."""
