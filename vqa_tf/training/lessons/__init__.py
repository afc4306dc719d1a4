"""Adding photos and rows to a grounded model without changing what it knows."""
