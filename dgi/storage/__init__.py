"""The files that dgi writes: models, exports and predictions. Each appears only when whole."""
