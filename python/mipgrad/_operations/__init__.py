"""The core's operations: the shapes of their outputs, and their derivatives."""
