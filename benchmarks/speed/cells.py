"""The code that the benchmarks run."""

FRAME = """
import numpy as np, pandas as pd
sales = pd.DataFrame({"region": ["north", "south", "east", "west"] * 250, "revenue": np.arange(1000)})
totals, n = sales.groupby("region").revenue.sum(), 0
print(totals["west"])
"""
FRAME_PRINTS = "125250\n"
CHART = f"{FRAME}import matplotlib.pyplot as plt; totals.plot.bar(); plt.show()"
WARM = "n += 1"
COMPUTE = """
def residues(count):
    return sum(pow(number, 2) % 11 for number in range(count))
residues(4_000_000)
"""
