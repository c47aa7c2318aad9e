"""Text in, token states out: windows, backbones and the fast Longformer."""
