"""The GPU's kernels. Each operation imports its own at first use, so that a CPU never loads Triton."""
