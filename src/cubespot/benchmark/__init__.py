"""The accuracy protocols, and the public scenes that they run on."""
