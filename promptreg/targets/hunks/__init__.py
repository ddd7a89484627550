"""The hunks between two variants: cutting an edit into them, applying some of them, and writing those back."""
