"""The five dock widgets. Only this package imports Qt."""
