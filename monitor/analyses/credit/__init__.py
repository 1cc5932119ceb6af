"""The credit cycle: the credit gap, the buffer guide and the red zone."""
