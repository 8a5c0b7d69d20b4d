"""The policy at the wheel, on this machine's cores or on a Ray cluster."""
