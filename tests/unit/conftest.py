import os

from hypothesis import HealthCheck, settings

# FUZZ_EXAMPLES makes a longer run, from fresh seeds.
_EXAMPLES = os.environ.get("FUZZ_EXAMPLES")
settings.register_profile(
    "driftstamp",
    max_examples=int(_EXAMPLES or 200),
    derandomize=not _EXAMPLES,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("driftstamp")
