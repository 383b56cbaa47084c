"""The checkpoint format, the catalogue of trained weights and the Hugging Face Hub."""
