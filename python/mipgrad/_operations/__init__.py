"""The core's operations, each declared once. `base.Operation.declare` says how."""
