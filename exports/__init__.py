"""Exporting models as SavedModels or TFLite bundles, and verifying them against their source."""
