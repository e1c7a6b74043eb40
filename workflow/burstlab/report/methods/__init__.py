"""`results/methods.md`: what a study measured and how it was analysed, as prose for a paper."""
