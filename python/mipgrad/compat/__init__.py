"""Drop-ins for other libraries' samplers. They need PyTorch."""
