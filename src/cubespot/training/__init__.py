"""Training the box detector: data, augmentation, assignment, loss, the loop and export."""
