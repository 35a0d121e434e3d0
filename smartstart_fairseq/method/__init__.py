"""The training losses: Smart-Start, steerable, SB-NMT and R-Drop. Depends on torch alone."""
