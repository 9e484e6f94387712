"""The objects that users fit, apply, save and load."""
