"""The types that the layers and the hosts share, and their state tables."""
