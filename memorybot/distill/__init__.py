"""Makes lessons: from what people said, through an engine, and from what agents did, by code."""
