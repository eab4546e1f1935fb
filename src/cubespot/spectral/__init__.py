"""Put spectra and cubes on the same bands and in the same units."""
