"""Feature detectors, their ranking, and hypotheses made of their candidates."""
