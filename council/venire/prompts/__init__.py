"""Every word that Venire puts in front of a model."""
