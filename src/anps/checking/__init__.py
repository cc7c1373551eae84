"""Finding what would spoil training, before any is done."""
