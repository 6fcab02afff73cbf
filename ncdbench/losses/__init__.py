"""Pure tensor functions.

Logits are cosines, not yet divided by a temperature. Images run along the last axis but one, and any axes
before it are views or heads. A term with no images is zero.
"""
