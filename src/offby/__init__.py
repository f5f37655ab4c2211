"""How far off a regression model is, while the data streams past."""
