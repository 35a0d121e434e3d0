"""Reading, tokenising and segmenting text. Depends on the text libraries alone."""
