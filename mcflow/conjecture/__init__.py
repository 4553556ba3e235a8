"""Does BH control the FDR of correlated Gaussian tests? Bounds, exact values, searches, proofs."""
