"""Speed and fidelity, measured beside PyTorch. Nothing here is part of the product."""
