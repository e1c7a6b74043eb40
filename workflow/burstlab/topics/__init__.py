"""One folder for each subject. Topics never import each other; they meet through tables."""
