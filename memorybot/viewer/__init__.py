"""`memorybot ui`: a read-only web app on loopback. `app.py` puts together a module for each group of pages."""
