"""Novel class discovery and generalized category discovery for images."""

__version__ = "0.1.0"
