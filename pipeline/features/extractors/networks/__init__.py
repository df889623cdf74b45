"""What the extractors with a pretrained network share."""
