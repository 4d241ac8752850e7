"""The balancer, which takes over where refinement has left a part overweight, underweight or empty."""

from gpuspectral.partitioning.balancing.balancer import rebalance_parts

__all__ = ["rebalance_parts"]
