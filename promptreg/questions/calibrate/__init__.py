"""`calibrate`: how often the judge agrees with the labelled answers."""
