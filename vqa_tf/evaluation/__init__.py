"""Measuring the accuracy of answers, and presenting it as JSON, text or an HTML report."""
