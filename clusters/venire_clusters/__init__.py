"""The fleet: hardware profiles, the memory planner, Ray Serve and the HTTP gateway."""
