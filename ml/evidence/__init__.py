"""What speaks for or against a pair: one module for each kind, behind the protocol in `protocol`."""
