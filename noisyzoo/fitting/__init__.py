"""From a user's own mislabelled photos to a model and the list of wrong labels."""
