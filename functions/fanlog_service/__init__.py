"""Everything that runs in Lambda. docs/architecture.md shows the layers."""
