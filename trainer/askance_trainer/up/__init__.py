"""`askance up`: a device and its trainer service on one machine."""
