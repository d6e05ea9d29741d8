"""What dropping the later terms of the stick-breaking sum costs."""
