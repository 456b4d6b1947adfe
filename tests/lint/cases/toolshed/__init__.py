from toolshed.registry import enabled_specs as enabled_specs
