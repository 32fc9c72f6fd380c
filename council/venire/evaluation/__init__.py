"""Evidence on a council: whether it answers better than one model, and whether its blinding leaks."""
