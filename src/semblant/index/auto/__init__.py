"""The default index: an inverted file of quantized vectors, in a space fitted to the queries.

A *leaf* is a k-means cluster, stored as one inverted list. A vector's *residual* is its offset from
its leaf's centroid, and its *code* is the quantized residual. To *probe* a leaf is to score its
codes. An *outlier* has so large a residual that every search scores it exactly.
"""
