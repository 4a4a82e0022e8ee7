name: napari-shapefinder
display_name: Shapefinder
