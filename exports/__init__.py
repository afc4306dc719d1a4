"""Exporting models as SavedModels, TFLite bundles or web sites, and verifying them against their source."""
