"""Finding secrets and personal data in evidence, and replacing them."""
