"""Clusters of any size: k-means or pivoted QR on eigenvectors, and recursive bipartition."""
