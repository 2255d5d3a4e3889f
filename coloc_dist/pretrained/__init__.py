"""The optional large models: boxes from words, and masks from boxes. They need torch."""
