"""Training the box detector: crops, augmentation, assignment, loss and the loop."""
