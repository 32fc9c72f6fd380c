# No GPU. It lists no models, so it hosts the local seats of the council: by default, the four small ones.
name: cpu
