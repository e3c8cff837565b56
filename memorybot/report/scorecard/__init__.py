"""The scorecard. `card.py` has its fields, `build.py` fills them, and each other module counts some of them."""
