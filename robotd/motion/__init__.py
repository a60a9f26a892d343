"""The driver interface, and what scripted drivers are made of."""
