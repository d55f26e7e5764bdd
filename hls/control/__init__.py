"""What software sees of a design that reloads: registers, images, drivers and the guard."""
