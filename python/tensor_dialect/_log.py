"""Compiles, misses of the disk cache, fallbacks and graph breaks are logged at the level INFO."""

import logging

log = logging.getLogger("tensor_dialect")
