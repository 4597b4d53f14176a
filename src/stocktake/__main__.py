from stocktake.cli import launch

launch()
