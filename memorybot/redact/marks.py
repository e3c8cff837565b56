"""What stands in the place of each kind of removed text."""

# The start and end of what is to be removed.
Span = tuple[int, int]

SECRET = "[redacted]"
# Not "[number]", which is how TypeScript indexes a type.
NUMBER = "[personal-number]"
EMAIL = "[email]"
# In brackets, to tell it from a `~` that someone typed.
HOME = "[~]"
LEFT_OUT = "[pasted lines]"

PLACEHOLDERS = (SECRET, NUMBER, EMAIL, HOME, LEFT_OUT)
