"""Stocktake turns partial, conflicting IT inventories into one trusted asset register."""
