"""Studies whose gallery is frontal and whose probes are turned, as Peng et al. have them."""
