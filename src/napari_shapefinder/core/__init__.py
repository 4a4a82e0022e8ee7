"""Arrays in, arrays out: nothing here knows files, Qt or napari."""
