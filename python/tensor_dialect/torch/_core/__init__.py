"""What every stage uses: queries on FX graphs, symbolic sizes, and the converter registry."""
