"""What the comparison with Fluss and the scale runs are made of."""
