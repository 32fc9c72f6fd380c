"""Every feature through every interface, small and ten times as large, beside its floor and a peer."""
