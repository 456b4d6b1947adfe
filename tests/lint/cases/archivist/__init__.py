from .client import send

__all__ = ["send"]
