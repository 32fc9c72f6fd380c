"""`make gpu-check`. It imports only what torch, Triton, transformers and numpy bring, and needs no weights."""
