"""The places in a partition's gauges. They are stored by name, so a new one starts at 0."""

GAUGES = ("clock", "last time", "time before last", "sampled out", "defaults owed", "erased", "partitions")
CLOCK, LAST_TIME, TIME_BEFORE_LAST, SAMPLED_OUT, DEFAULTS_OWED, ERASED, PARTITIONS = range(len(GAUGES))
