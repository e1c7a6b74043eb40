"""Where nodes are in the network, and what their names and those of targets say."""
