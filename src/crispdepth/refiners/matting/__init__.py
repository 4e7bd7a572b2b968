"""Fractional coverage at an outline, which one depth for each pixel cannot hold."""
