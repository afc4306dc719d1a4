"""Makes deployables, and checks them against their source model."""
