"""The JARUA and MGUIL encoders, and their shared attention layers, losses and training loop."""
