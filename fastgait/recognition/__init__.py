"""PCA, LDA, distances, fusion and nearest neighbours, in NumPy. Knows no files."""
