from . import util

ROLE = "You plan meals from what is in the cupboard."
RULES = "Use up whatever expires first. Flag the common allergens."


def compose():
    parts = [util.tag("role", ROLE), util.tag("rules", RULES)]
    parts.insert(0, util.tag("context", util.stamp()))
    return "\n\n".join(parts)
