"""What was blessed: the file format, versions, and their history."""
