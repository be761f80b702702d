"""One folder of translation for each vendor's API."""
