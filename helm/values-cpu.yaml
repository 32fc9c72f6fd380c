profile: cpu
