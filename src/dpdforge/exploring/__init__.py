"""The search for the designs that trade linearity against hardware best."""
