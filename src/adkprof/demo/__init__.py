"""A bundled data-warehouse assistant on a scripted model."""
